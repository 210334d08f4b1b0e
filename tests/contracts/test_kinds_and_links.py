"""Every kind of test and every link keeps the same promises. A new one is tested here unasked."""

import inspect

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from engines import in_duckdb, in_sqlite
from fastml.kernels.binning.dense import read_features
from fastml.kernels.splits.kinds import CATEGORY, COLUMN, ENCODING
from fastml.kernels.splits.records import CANDIDATE, NODE, SUBSET, TRUTH, Sums

from fastml._data.dates import Calendar
from fastml._data.schema import Schema
from fastml._data.target import Target
from fastml._model import links
from fastml._model.model import Model
from fastml._model.tree_parts import TreeSum
from fastml._trees.kinds import KINDS, Reads
from fastml._trees.node_tests import members_of
from fastml._trees.prediction import add_trees
from fastml._trees.subsets import pack
from fastml._trees.trees import Trees, Values
from fastml._trees.wording import subject

NAMES = "a", "b", "c", "code", "day"
SCHEMA = Schema(5, NAMES, {3: [0, 1, 2]}, dates={4: Calendar("", "", 0.0, 2e9, True)})
# A window of a, b and c; and an encoding of the missing code and of the three others.
SUMS = Sums(
    starts=np.array([0, 3, 7]),
    columns=np.array([0, 1, 2, 3, 3, 3, 3]),
    weights=np.array([1, -2, 0.5, 0, 3, -1, 2]),
    divisors=np.ones(2),
    spans=np.ones(7),
)
EVERY_KIND = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.code)
LINKS = [
    each for each in vars(links).values() if inspect.isclass(each) and issubclass(each, links.Link)
]
LINK_FIELDS = {"classes": np.array(["it's", "no", "yes"]), "quantiles": (0.9, 0.1, 0.5)}
LINK_FIELDS |= {"names": ("one", "other"), "parts": (links.Log(), links.Log())}


def rows(odd=()):
    rng = np.random.default_rng(0)
    table = rng.choice([-3, -0.5, 0, 1, 2, 7, *odd], (400, 5))
    table[:, 3] = rng.choice([0, 1, 2, np.nan], 400)
    table[:, 4] = rng.integers(2 * 10**9, size=400)
    return table


def example_of(kind):
    """The kind's code, with a `first` and a `second` that suit it."""
    if kind.reads is not Reads.COLUMN:
        return kind.code, 0, int(kind.reads is Reads.PAIR)
    if kind.code in (CATEGORY, ENCODING):
        return kind.code, 3, int(kind.code == ENCODING)
    return kind.code, 4 * bool(kind.period), 0


def numbers_of(kind, table):
    numbers = np.empty((1, len(table)))
    read_features(table, np.array([(*example_of(kind), kind.cut)], CANDIDATE), SUMS, numbers)
    return numbers[0]


def stumps(kind, table, n_outputs=1):
    """Six trees of one test each, whose leaves say which way each has gone."""
    numbers = numbers_of(kind, table)
    nodes = np.zeros(18, NODE)
    roots = nodes[::3]
    roots["kind"], roots["first"], roots["second"] = example_of(kind)
    roots["left"] = 1
    roots["missing_left"] = np.arange(6) % 2
    subsets, starts = pack(np.arange(6), np.arange(6) % 3, 6)
    if kind.cut == SUBSET:
        roots["second"] = starts
    elif kind.cut != TRUTH:
        roots["threshold"] = np.quantile(
            numbers[np.isfinite(numbers)], np.linspace(0.1, 0.9, 6), method="lower"
        )
    values = np.zeros((18, n_outputs))
    values[np.arange(2, 18, 3), np.arange(6) % n_outputs] = 2.0 ** -np.arange(6)
    ones = np.ones(18)
    return Trees(
        nodes, np.arange(0, 19, 3), Values.of(values), ones.astype(int), ones, ones, subsets, SUMS
    )


def assert_exports_agree(trees, link, table, path):
    model = Model(SCHEMA, Target(), TreeSum(trees))
    vars(model)["link"] = link
    scores = add_trees(trees, table, np.zeros((len(table), trees.n_outputs)), 1)
    expected = [model.link.predict(scores)]
    if isinstance(link, links.Shares):
        expected.append(model.link.probabilities(scores))
    assert len(np.unique(expected[-1])) > 1
    model.to_onnx(path, "model", None)
    exported = onnxruntime.InferenceSession(path).run(None, {"X": table})
    for found, wanted in zip(exported, expected, strict=True):
        assert found.ravel().tolist() == pytest.approx(wanted.ravel().tolist())
    cells = np.column_stack([each.astype(object) for each in expected])
    assert cells.shape[1] == len(model.link.column_names(with_probabilities=True))
    for run in in_sqlite, in_duckdb:
        found = run(pd.DataFrame(table, columns=NAMES), model.to_sql("data", [], None, "sqlite"))
        assert np.array(found, object).ravel().tolist() == pytest.approx(cells.ravel().tolist())


@EVERY_KIND
def test_a_kinds_exports_read_the_kernels_number(kind, tmp_path):
    table = rows(odd=[np.nan, np.inf, -np.inf])
    assert_exports_agree(stumps(kind, table), links.Link(), table, tmp_path / "onnx")


@EVERY_KIND
def test_a_kinds_slopes_are_true(kind):
    table = rows()
    members = members_of(*example_of(kind), SUMS)
    for column, slope in zip(members.values, kind.slopes(members.weights), strict=True):
        raised = table + (np.arange(5) == column) * (column != 3)
        if slope:
            changes = slope * (numbers_of(kind, raised) - numbers_of(kind, table))
            assert changes.min() >= 0
            assert changes.max() > 0


def test_no_two_kinds_are_worded_alike():
    """But for a column, its categories and its encoding, which share its importance."""
    kinds = [kind for kind in KINDS if kind.code not in (CATEGORY, ENCODING)]
    assert len({subject(*example_of(kind), SCHEMA, SUMS) for kind in kinds}) == len(kinds)


@pytest.mark.parametrize("link", LINKS)
def test_a_links_exports_give_its_predictions(link, tmp_path):
    fields = {name: LINK_FIELDS[name] for name in link.__dataclass_fields__ if name in LINK_FIELDS}
    if link is links.Logit:
        fields["classes"] = fields["classes"][:2]
    link = link(**fields)
    column = next(kind for kind in KINDS if kind.code == COLUMN)
    trees = stumps(column, rows(), len(link.outputs or [0]))
    assert_exports_agree(trees, link, rows(), tmp_path / "onnx")
