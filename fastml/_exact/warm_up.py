"""Guesses which of the exact engine's parts a fit will reach, so that they compile side by side."""

from fastml.kernels.exact import evaluation, frontier, growth, partition, screening, search, sweep
from fastml.kernels.exact.bytes import comparisons, subtraction, tiles
from fastml.kernels.exact.criteria.base import Criterion
from fastml.kernels.exact.fitted import copy_nodes
from fastml.kernels.exact.numbers import read_candidate
from fastml.kernels.exact.oblique.sums import evaluate_sums
from fastml.kernels.exact.random_cuts import evaluate_random_cut
from fastml.kernels.exact.ranks import cuts as ranks
from fastml.kernels.exact.records import BYTE, NO_KEYS, RANK, Table
from fastml.kernels.exact.sorting import sort_entries
from fastml.kernels.exact.summary import summarise
from fastml.kernels.predict.structure import level_order
from fastml.kernels.runtime.ahead import expect
from fastml.kernels.runtime.sorting_network import merge_vectors
from fastml.kernels.splits.records import SUBSET, THRESHOLD, TRUTH

_LARGE = 2**20  # rows x candidates, from which a tree has nodes that threads share


def _methods(table: Table, criterion: type[Criterion], draws: bool) -> list[object]:
    cuts = table.candidates["cut"]
    has_ranks = (table.key_forms == RANK) | ((table.key_forms == BYTE) & table.bytes_as_ranks)
    has_keys = (table.key_forms != NO_KEYS) & ~has_ranks
    parts: list[object] = []
    if has_ranks.any():
        parts += search.evaluate_ranked, ranks.cut_large, ranks.bound_cuts, ranks.cut_between
        parts += [merge_vectors]
    if (has_keys & (cuts == THRESHOLD)).any():
        parts += screening.screen_keys, search.run_of_keys
        parts += [] if draws else [tiles.transpose_strip]
    if (has_keys & (cuts == TRUTH)).any():
        parts += search.run_of_comparisons, comparisons.evaluate_bytes
    if (table.key_forms == NO_KEYS).any():
        parts += [
            sweep.sweep_from_the_left
            if criterion.squared_error_factor
            else sweep.sweep_from_both_ends
        ]
        parts += sort_entries, evaluation.evaluate_sorted
        if draws:
            parts += screening.screen_keys, evaluation.evaluate_numbers
        else:
            parts += [partition.split_list]
    if (cuts == SUBSET).any():
        parts += evaluation.evaluate_numbers, evaluation.evaluate_subsets
    return parts


def warm_up(
    table: Table,
    criterion: type[Criterion],
    n_rows: int,
    splitter: str,
    draws: bool,
    n_threads: int,
) -> None:
    """`draws` says that nodes draw their candidates."""
    parts: list[object] = [evaluate_sums] if table.standard.most_terms else []
    if splitter != "random":
        parts += _methods(table, criterion, draws)
    else:
        parts += [evaluate_random_cut if len(table.bytes) else search.evaluate_random_cuts]
    if draws:
        parts += [search.evaluate_drawn]
    elif n_rows * len(table.candidates) >= _LARGE:
        parts += [subtraction.search_strips] if len(table.bytes) else [growth.part_lists]
        parts += sort_entries, growth.search_shares, growth.split_nodes, frontier.keep_winners
    parts += growth.search_node, partition.split, read_candidate, summarise
    parts += growth.grow_subtrees, frontier.plan, growth.plant, level_order, copy_nodes
    expect(parts, n_threads, criterion)
