"""`fastml regress` and `fastml demo`."""

from pathlib import Path
from typing import Any

import numpy as np
from click import echo

from fastml._classic.regression import descend, least_squares, split_rows
from fastml._core.names import printable
from fastml._data.dataset import Dataset
from fastml._data.files import select
from fastml.cli._words import amount, equation, names_in
from fastml.kernels.runtime import jit

_PLAIN_ALPHA = 1e-7
_FAR = 1.01  # times the least mean squared error that an equation can have on the training rows


def regress(
    file: str,
    target: str,
    columns: str,
    test: float,
    alpha: float | None,
    steps: int,
    plot: str | None,
    reading: dict[str, Any],
    solver: str = "gd",
    scale: bool = False,
) -> None:
    """Print the equation and its validation error."""
    wanted = names_in(columns)
    if not wanted or (plot and len(wanted) > 2):
        raise ValueError(
            f"--columns must name {'one or two columns to plot' if plot else 'a column'}."
        )
    dataset = Dataset.from_csv(file, **reading)
    first = dataset.header[0]
    *names, target = select(dataset, [*wanted, target], file).header
    if target in names:
        raise ValueError(f"--columns holds the target, {target!r}. Leave it out.")
    train, validation = split_rows(dataset, wanted, target, test)
    remedy = "--solver exact" if scale else "--scale or --solver exact"
    if alpha is None and not scale:
        alpha = _PLAIN_ALPHA
    best = least_squares(train)
    coefficients = best if solver == "exact" else descend(train, alpha, steps, remedy, scale)
    if plot:
        from fastml.plot import regression

        regression(coefficients, train.table, train.targets, plot, names=[*names, target])
    echo(equation(target, names, coefficients))
    echo(f"Validation error (mean absolute): {amount(validation.error(coefficients))}")
    echo(f"  on {len(validation.targets):,} rows, spread evenly in the order of {first!r}")
    if not train.error(coefficients, 2) <= _FAR * train.error(best, 2) + 1e-9 * train.targets.var():
        echo("Descent stopped far from the least-squares answer, which is")
        echo(f"  {equation(target, names, best)}")
        echo(f"  with a validation error of {amount(validation.error(best))}")
        echo(f"To reach it, add {remedy}.")
    if plot:
        echo(f"The plot is in {printable(plot)}")


def demo() -> None:
    """Run both halves of the library on data that every install has."""
    from fastml._exact.tree import TreeClassifier

    echo("House prices, by 10,000 steps of gradient descent\n")
    # An install holds `datasets` beside `kernels`, as the checkout does.
    houses = Path(jit.__file__).parents[2] / "datasets" / "houseds.csv"
    regress(str(houses), "SalePrice", "YearBuilt,GrLivArea", 0.1, 1e-7, 10_000, None, {})

    echo("\nIs a rectangle wider than tall? Accuracy on 1,000 new ones\n")
    sides = np.random.default_rng(0).random((10_000, 2))
    shapes = np.where(sides[:, 0] > sides[:, 1], "wide", "tall")
    names = ["width", "height"]
    train = Dataset([names, *sides[:9000].astype(str).tolist()])
    trees = [TreeClassifier(groups=groups).fit(train, shapes[:9000]) for groups in (None, [names])]
    echo("depth  plain  with the pair")
    for depth in (1, 2, 4, 8):
        scores = [np.mean(tree.predict(sides[9000:], depth) == shapes[9000:]) for tree in trees]
        echo("{:5}  {:.3f}  {:.3f}".format(depth, *scores))
    echo(f"\n{trees[1].rules()}")
