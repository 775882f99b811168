"""Where observations go: a large curve is cut into ranges of scores, and all other curves hash to shards.

The cuts only balance the load. Each piece of a range carries the counts above it, so poor cuts cost time, never truth.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_roc._engines.arrow.arrays import (
    BLOCK,
    Array,
    Table,
    count_rows,
    find_run_lengths,
    find_run_starts,
    hash_words,
    split_slices,
    split_table,
)
from spark_roc._engines.arrow.keys import KeyedTable, Keys, hash_keys, number_keys, take_keys
from spark_roc._engines.arrow.sort import ClassScores, collapse_many_ties, collapse_ties, sort_observations
from spark_roc._metrics.sweep import SIDES

_POWERS = 2.0 ** np.arange(-20, 21)
_PROBABILITY_EDGES = np.concatenate([_POWERS[:14], np.arange(1, 64) / 64])
_OTHER_EDGES = np.concatenate([-_POWERS, _POWERS])
_LOOKUP_CELLS = 1 << 15


class Offsets(NamedTuple):
    """What a range must know of the rest of its curve, from one batch or summed over all."""

    curve: int  # its position among the large curves
    weights: Array  # for each class: above the range, down to its end, and in all


class Part(NamedTuple):
    """What a batch has for one range or shard."""

    keys: Keys
    rows: Table | ClassScores
    offsets: Offsets | None = None  # None for a shard


@dataclass(frozen=True)
class Partitioner:
    shards: int = 1
    large: Keys = field(default_factory=list)
    cuts: list[Array] = field(default_factory=list)  # for each large curve, the sort key at which each range begins
    # A tie whose other scores or clusters differ cannot collapse. So workers may share a range that is one tie.
    shares: list[Array] = field(default_factory=list)

    @property
    def ranges(self) -> int:
        return sum(int(shares.sum()) for shares in self.shares)

    def split(self, batch: KeyedTable, to_all: bool) -> Iterator[tuple[int, Part]]:
        """Each part with its number: ranges first, then shards. `to_all` includes those without rows."""
        large, first = len(self.cuts), 0
        for at, (keys, table) in enumerate(batch.split(self._assign_curves(batch), large + self.shards)):
            if to_all or count_rows(table):
                yield from enumerate(self._split_curve(at, keys, table) if at < large else [Part(keys, table)], first)
            first += int(self.shares[at].sum()) if at < large else 1

    def _assign_curves(self, batch: KeyedTable) -> Array:
        """For each key: its position among the large curves, or else their number plus its shard."""
        large = len(self.cuts)
        shards = large + (hash_keys(batch.keys) % np.uint64(max(self.shards, 1))).astype(np.int64)
        if not large:
            return shards
        both = [pa.concat_arrays(columns) for columns in zip(self.large, batch.keys, strict=True)]
        numbers = number_keys(both, large + batch.curves)[1]
        positions = np.full(len(numbers), -1)
        positions[numbers[:large]] = np.arange(large)
        found = positions[numbers[large:]]
        return np.where(found < 0, shards, found)

    def _split_curve(self, curve: int, keys: Keys, table: Table) -> Iterator[Part]:
        cuts, ranges = self.cuts[curve], len(self.cuts[curve]) + 1
        parts: list[Table] | list[ClassScores]
        if (scores := ClassScores.from_table(table)) is not None:
            pos, neg = (split_table({"sort_key": own}, find_ranges(cuts, own), ranges) for own in scores[:2])
            dropped = [0] * len(cuts) + [scores.dropped]
            parts = [ClassScores(p["sort_key"], n["sort_key"], d) for p, n, d in zip(pos, neg, dropped, strict=True)]
            weights = [[len(own["sort_key"]) for own in side] for side in (pos, neg)]
        else:
            parts = split_table(table, find_ranges(cuts, table["sort_key"]), ranges)
            weights = [[part[side].sum(dtype=float) for part in parts] for side in SIDES]
        above = np.cumsum([[0.0, *own] for own in weights], axis=1)
        is_one_tie = np.append(False, np.nextafter(cuts, math.inf) == np.append(cuts[1:], math.inf)[: len(cuts)])
        for at, shares in enumerate(self.shares[curve]):
            part, offsets = parts[at], Offsets(curve, above[:, [at, at + 1, -1]])
            if is_one_tie[at]:
                part = collapse_many_ties(part.to_table() if isinstance(part, ClassScores) else part)
            if shares == 1 or isinstance(part, ClassScores):
                yield Part(keys, part, offsets)
            else:
                own_share = hash_words(part["cluster" if "cluster" in part else "other"]) % np.uint64(shares)
                yield from (Part(keys, own, offsets) for own in split_table(part, own_share, shares))


def find_ranges(cuts: Array, keys: Array) -> Array:
    """As `searchsorted(cuts, keys, "right")`, but several times as fast on keys in no order.

    A table over equal cells has the range of each. Only the keys in a cell that holds a cut are searched for.
    """
    kind, finite = np.min_scalar_type(len(cuts) + 1), cuts[np.isfinite(cuts)]
    scale = (_LOOKUP_CELLS - 3) / (finite[-1] - finite[0]) if len(finite) > 1 else 0.0
    if len(keys) < _LOOKUP_CELLS or not 0 < scale < math.inf:
        return np.searchsorted(cuts, keys, "right").astype(kind)

    def find_cells(values: Array) -> Array:
        return np.asarray(((values - finite[0]) * scale + 1).clip(0, _LOOKUP_CELLS - 1).astype(np.intp))

    cuts_in_cell, unsure = np.bincount(find_cells(cuts), minlength=_LOOKUP_CELLS), len(cuts) + 1
    of_cells = np.where(cuts_in_cell, unsure, np.cumsum(cuts_in_cell)).astype(kind)
    found = np.concatenate([of_cells.take(find_cells(keys[rows])) for rows in split_slices(len(keys), BLOCK)])
    searched = np.flatnonzero(found == unsure)
    found[searched] = np.searchsorted(cuts, keys[searched], "right")
    return found


def plan_partitioner(sample: KeyedTable, parts: int, edges: Array) -> Partitioner:
    """Cut the curves of a sample into about `parts` equal ranges. `edges` serve where the sample shows nothing."""
    table = sort_observations(sample.table)
    # Ties collapse before the shuffle, so they add no load, unless a comparison or clusters keep them apart.
    load = collapse_ties(table)
    starts, step = find_run_starts(load["curve"]), max(count_rows(load) // parts, 1)
    lengths = find_run_lengths(starts, count_rows(load))
    large = np.flatnonzero(2 * lengths > step)
    bounds = np.append(find_run_starts(table["curve"]), count_rows(table))
    cuts, shares = [], []
    for curve in large:
        sort_key, every = table["sort_key"][bounds[curve] : bounds[curve + 1]], max(count_rows(table) // parts, 1)
        quantiles, counts = np.unique(sort_key[every::every], return_counts=True)
        ties = quantiles[counts > 1]
        even = load["sort_key"][starts[curve] :][step : lengths[curve] : step]
        # Sorted input shows only stretches of one curve, so only a curve that fills much of the sample gets the edges.
        unseen = _find_unseen_edges(edges, sort_key) if 4 * len(sort_key) > count_rows(table) else edges[:0]
        cuts.append(np.unique(np.concatenate([even, ties, np.nextafter(ties, math.inf), unseen])))
        shares.append(np.ones(len(cuts[-1]) + 1, int))
        if "other" in table or "cluster" in table:
            shares[-1][np.searchsorted(cuts[-1], ties, side="right")] = counts[counts > 1]
    return Partitioner(parts if sample.keys or not cuts else 0, take_keys(sample.keys, large), cuts, shares)


def choose_fixed_edges(scores: Array) -> Array:
    """Scores at which to cut an input whose first scores are these, in case it is sorted."""
    if np.any((np.abs(scores) > 1) | (scores * np.nanmax(scores, initial=0.0) < 0)):
        return _OTHER_EDGES
    return _PROBABILITY_EDGES * (-1.0 if np.any(scores < 0) else 1.0)


def _find_unseen_edges(edges: Array, sampled: Array) -> Array:
    """The edges beyond the sample's ends, and those with nothing sampled between them and the next."""
    ordered = np.sort(edges)
    before = np.searchsorted(sampled, ordered)
    return np.asarray(ordered[(before == 0) | (before == np.append(before[1:], len(sampled)))])
