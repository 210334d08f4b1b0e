"""Long tables of daily series, from arrays."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-01-01")  # a Monday


def long_table(y, **columns):
    """Each is series x days, or has one entry for each series."""
    n_series, n_days = y.shape
    columns = {"item": np.arange(n_series)} | columns | {"y": y}
    arrays = {name: np.reshape(cells, (len(cells), -1)) for name, cells in columns.items()}
    flat = {name: np.broadcast_to(cells, y.shape).ravel() for name, cells in arrays.items()}
    return pd.DataFrame({"ds": np.tile(pd.date_range(START, periods=n_days), n_series)} | flat)


def hide_last(table, n_days):
    """The past, and the rest."""
    is_future = table.ds > table.ds.max() - pd.Timedelta(days=n_days)
    return table[~is_future], table[is_future].reset_index(drop=True)
