"""The arrays for learning sums. With no `most_terms`, they are all empty."""

from ...runtime.bundle import Bundle, Float32s2D, Floats, Floats2D, Int16s2D, Int64s
from ...splits.records import Sums

WIDTH = 32  # terms that are handled together; a node's are padded to that with zeros
MOST_UNITS = 2**14 - 1  # of a cell, so that any difference of two fits 16 bits


class Standard(Bundle):
    """The columns that sums may hold, rounded and on one scale. Only directions come from these."""

    most_terms: int
    columns: Int64s
    scales: Floats  # the units that a value's 1 comes to
    cells: Int16s2D  # rows x those columns


class Learning(Bundle):
    """One thread's working space."""

    # For each column of `Standard`:
    totals: Floats2D  # the rows below, and then one for each class of the node
    # For each term:
    chosen: Int64s  # its index among those columns
    directions: Float32s2D  # one
    centres: Floats2D  # of the two sides
    # For each row of the node's sample:
    indices: Int64s  # among the node's rows
    sample: Int16s2D  # its terms, less their means
    figures: Floats2D  # the rows below
    order: Int64s
    # For each class of the node:
    classes: Floats2D  # the rows below
    trial: Sums  # one


MEAN, SQUARES, MERIT, FIRST_CLASS = range(4)  # in `totals`
GOAL, DUAL, LENGTH, WEIGHT, N_FIGURES = range(5)  # in `figures`
CLASS_WEIGHT, SIDE, N_CLASS_FIGURES = range(3)  # in `classes`
