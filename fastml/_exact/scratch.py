"""Makes the working space of a thread that grows exact trees."""

import numpy as np

from fastml._exact.oblique import new_learning
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import reading
from fastml.kernels.exact.records import (
    BIN_STRIDE,
    LANES,
    MOMENTS,
    STRIP,
    Scratch,
    Table,
    Targets,
)
from fastml.kernels.runtime.bundle import aligned

_MONTHS = 12  # the most codes that a part of a date has
_PADDING = 8 * LANES  # vector loads may run this far past a node's last row
_BATCH = 8  # columns whose ranks are read together, even at the root

_ONE_HOT = aligned((LANES + 1) * LANES, np.uint8)
_ONE_HOT[:] = np.eye(LANES + 1, LANES).ravel()


def new_scratch(targets: Targets, table: Table) -> Scratch:
    """One thread's working space. Pages that a fit never touches cost no memory."""
    n_rows = len(targets.weights)
    n_classes = targets.n_classes
    criterion = targets.criterion
    room = criterion.room(n_rows, targets.columns.shape[1]) if criterion.reads_columns else 0
    size = n_rows + _PADDING
    n_strips = table.row_step // STRIP
    # Pairs and windows come back to a strip; single columns are done with it when they move on.
    has_only_columns = reading(table.candidates, Reads.COLUMN).all()
    kept_strips = min(n_strips, 1) if has_only_columns else n_strips
    return Scratch(
        numbers=np.empty(size),
        keys=aligned(size, np.uint16),
        slots=aligned(size, np.uint16),
        class_indices=np.empty(size, np.int32),
        counts=np.empty(size, np.int32),
        weights=np.empty(size),
        centred=np.empty(size),
        moments=aligned(0 if n_classes else MOMENTS * size, np.float64),
        entries=aligned(size, np.int64),
        right_costs=np.zeros(size),
        missing_indices=np.empty(size, np.uint32),
        room=aligned(room, np.float64),
        tile=aligned(size * max(STRIP * kept_strips, 2), np.uint8),
        strips=np.full(n_strips + 1, -1, np.int64),
        batch=np.empty(64, np.int32),
        batch_ranks=np.empty(_BATCH * size + _PADDING, np.uint32)[:-_PADDING],
        batch_numbers=np.empty(_BATCH * size + _PADDING),
        lower_bounds=np.empty(64),
        spare_ranks=np.empty(size, np.uint32),
        spare_numbers=np.empty(size),
        spare_entries=np.empty(size, np.int64),
        buckets=np.empty(size, np.uint32),
        bucket_ends=np.empty(size, np.uint32),
        pending=np.empty(size // 8 + 2, np.int64),
        classes=np.zeros(n_classes + 1, np.uint32),
        class_ends=np.empty(n_classes, np.int64),
        class_counts=np.empty(n_classes + 1, np.int64),
        class_weights=np.empty(n_classes),
        left_counts=np.empty(n_classes, np.int64),
        class_bins=aligned(n_classes * BIN_STRIDE, np.int32),
        moment_bins=aligned(MOMENTS * BIN_STRIDE, np.float64),
        one_hot=_ONE_HOT,
        running=np.zeros(n_classes * BIN_STRIDE, np.int32),
        sides=aligned(5 * BIN_STRIDE, np.float64),
        lane_costs=aligned(2 * (258 + n_classes) * STRIP * bool(n_strips), float).reshape(2, -1),
        learning=new_learning(table.standard, n_rows, n_classes),
        waiting=np.empty(64, np.int64),
        free_splits=np.zeros(2, np.int64),
        category_sums=np.empty((max(table.n_categories.max(), _MONTHS), 3)),
        deferred=np.empty(len(table.candidates), np.int32),
        drawn_at=np.full(len(table.candidates), -1, np.int32),
    )
