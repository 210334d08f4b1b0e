"""Which rows each of the eight models of an additive fit trains on, and which it is judged on."""

from dataclasses import dataclass

import numpy as np

from fastml._core.types import Array
from fastml._data.folds import Fold, partition
from fastml._data.labelled import Labelled
from fastml.kernels.additive.records import FOLDS

EVERY_FOLD = 2**FOLDS - 1


@dataclass(frozen=True)
class Folds:
    """The fitted model is the mean of the folds' models, each with its share."""

    trains: Array  # for each row, a bit for each fold that trains on it
    holders: Array  # the fold that holds it out, if it `is_held`
    is_held: Array
    shares: Array
    used: Array  # the folds that differ from each other
    has_groups: bool = False  # whose levels differ, so that no model can know a held-out fold's

    @classmethod
    def drawn(cls, rows: Labelled, seed: int) -> "Folds":
        """Every row is held out once, and every model counts."""
        holders = partition(rows, FOLDS, seed).astype(np.uint8)
        if not holders.any():
            return cls.given(len(rows), [])
        used = np.arange(holders.max() + 1)
        shares = np.isin(np.arange(FOLDS), used) / len(used)
        trains, is_held = ~(np.uint8(1) << holders), np.ones(len(rows), np.bool_)
        return cls(trains, holders, is_held, shares, used, rows.groups is not None)

    @classmethod
    def given(cls, n_rows: int, folds: list[Fold], has_groups: bool = False) -> "Folds":
        """The last seven of them only judge. They may train on few rows, or only on early ones, so
        the fitted model is one that trains on all."""
        trains = np.full(n_rows, EVERY_FOLD, np.uint8)
        holders = np.zeros(n_rows, np.uint8)
        is_held = np.zeros(n_rows, np.bool_)
        folds = folds[1 - FOLDS :]
        for number, (train, held) in enumerate(folds):
            trains &= np.uint8(EVERY_FOLD ^ 1 << number)
            trains[train] |= np.uint8(1 << number)
            holders[held] = number
            is_held[held] = True
        shares = np.eye(FOLDS)[len(folds)]
        return cls(trains, holders, is_held, shares, np.arange(len(folds) + 1), has_groups)
