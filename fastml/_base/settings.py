"""The parameters that several estimators share, each with its default and its description.

An estimator lists such groups among its bases, the least important first. Its constructor and its
docstring are made from them.
"""

import inspect
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar, dataclass_transform

from fastml._core.peers import with_hints
from fastml._trees.candidates import Groups, Windows

Class = TypeVar("Class", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False)
def settings(cls: Class) -> Class:
    """Give a class a constructor that stores its fields and its bases' unchanged, as scikit-learn
    requires. They are keyword-only, unless a `KW_ONLY` marks where that starts."""
    has_positional = KW_ONLY in inspect.get_annotations(cls).values()
    dataclass(kw_only=not has_positional, eq=False, repr=False)(cls)
    cls.__init__ = with_hints(cls.__init__)  # type: ignore[misc]
    return cls


@settings
class TableSettings:
    """How the columns are read.

    Parameters
    ----------
    categorical_features : list of columns, or mask
        Columns of numbers, by name or position, that hold categories. Columns of text or of a
        categorical type always do.
    date_format : str, or dict of str by column
        A `strptime` format, such as "%d/%m/%Y", for dates whose cells do not show how they are
        spelt. In a dict, "excel" reads a column of a spreadsheet's serial days.
    """

    categorical_features: Any = None
    date_format: str | dict[Any, str] | None = None


@settings
class RunSettings:
    """How a fit runs.

    Parameters
    ----------
    random_state : int or RandomState
        The seed of every random draw. The same seed gives the same model on any number of threads.
    n_jobs : int
        The number of threads. None and -1 use every core that the process may use.
    """

    random_state: Any = None
    n_jobs: int | None = None


@settings
class FoldSettings:
    """Which rows are held out.

    Parameters
    ----------
    cv : int, splitter, or list of (train, held-out) indices
        The folds, wherever the fit judges itself on rows that it holds out. None means five random
        ones. For rows in time order, give `TimeSeriesSplit()`. A splitter is not saved.
    """

    cv: Any = None


@settings
class SplitSettings:
    """Which tests of several columns a node may use.

    Parameters
    ----------
    groups : list of lists of columns, or "auto"
        A *test* is the condition at a node, which is normally ``a <= t`` for a column `a` and a
        threshold `t`. With groups, a node may also test each pair of columns within a group, given
        by name or position. "auto" finds the differences, ratios and products that held-out
        training rows support.
    pair_split : {"compare", "difference", "ratio", "product"}
        Whether a pair's test is ``a <= b``, ``a - b <= t``, ``a / b <= t`` or ``a * b <= t``.
    windows : list of lists or dicts of columns
        A node may test the mean of each list of columns, which is called a *window*, and the
        weighted sum that each dict gives.
    """

    groups: Groups = None
    pair_split: str = "compare"
    windows: Windows = None


@settings
class ClassSettings:
    """How much each class counts.

    Parameters
    ----------
    class_weight : dict or "balanced"
        A factor for the weights of each class's rows, by label. "balanced" gives every class the
        same total weight. A forest also takes "balanced_subsample", which does that within each
        tree's sample. For several targets, give a list with a dict for each.
    """

    class_weight: dict[Any, float] | list[dict[Any, float]] | str | None = None


@settings
class EnsembleSettings:
    """How many trees there are.

    Parameters
    ----------
    n_estimators : int
        The number of trees in a forest, or of rounds in boosting. A round of boosting grows one
        tree, or one for each class if there are more than two.
    warm_start : bool
        Whether a further `fit` keeps the trees so far, and adds more up to `n_estimators`.
    verbose : bool
        Whether to show a progress bar.
    """

    n_estimators: int = 100
    _: KW_ONLY
    warm_start: bool = False
    verbose: bool = False
