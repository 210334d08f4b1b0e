"""A picture of what decided the prediction for one series."""

from typing import Any

import numpy as np

from fastml._base.predictor import read_rows
from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._data.frames import Frame
from fastml._series.estimators import BaseSeries, SeriesClassifier
from fastml.plot._figures import finish, new_figure, plain_text

_MOST_CHANNELS = 12


@documented
def series(model: Any, x: Any, path: FilePath | None = None) -> Any:
    """Draw one series, over colours that show which stretches decided its prediction.

    Red speaks for the predicted class, or for a higher number. Blue speaks against it.

    Parameters
    ----------
    model : SeriesClassifier or SeriesRegressor
        A fitted model.
    x : array of shape (time,) or (channels, time), or table of one row
        The series. Up to 12 of its channels are drawn.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> import fastml
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(40, 80))
    >>> X[::2, 30:40] += 3
    >>> model = fastml.SeriesClassifier(random_state=0).fit(X, ["bump", "plain"] * 20)
    >>> figure = fastml.plot.series(model, X[0], "series.png")
    """
    if not isinstance(model, BaseSeries):
        raise ValueError(f"model must be a model of series, not a {type(model).__name__}.")
    case = [x] if Frame.of(x) is None else x
    read = read_rows(model, case)
    if len(read) != 1:
        raise ValueError(f"x must be one series, and holds {len(read)}.")
    credit = model.explain(case).values[0]
    prediction = model.predict(case)[0]
    if isinstance(model, SeriesClassifier):
        chosen = np.searchsorted(model.classes_, prediction)
        credit = credit[:, chosen] if credit.ndim > 1 else credit * (2 * chosen - 1)
    else:
        prediction = f"{prediction:.4g}"
    channels = read.values[:_MOST_CHANNELS]
    figure = new_figure(path, 8, 1.6 + 1.2 * len(channels))
    panels = figure.subplots(len(channels), sharex=True, squeeze=False)[:, 0]
    reach = np.abs(credit).max() or 1
    colours = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach, "alpha": 0.7}
    for number, (axes, values) in enumerate(zip(panels, channels, strict=True)):
        axes.plot(values, color="black", linewidth=1)
        extent = -0.5, len(values) - 0.5, *axes.get_ylim()
        image = axes.imshow(credit[None], extent=extent, aspect="auto", **colours)
        axes.set_ylabel(f"channel {number}" if len(channels) > 1 else "")
    panels[0].set_title(plain_text(f"Predicted: {prediction}"))
    panels[-1].set_xlabel("time")
    figure.colorbar(image, ax=panels, label="what each time adds")
    return finish(figure, path)
