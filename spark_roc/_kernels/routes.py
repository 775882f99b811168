"""Where observations go: a large curve is cut into ranges of scores, and all other curves hash to shards.

Routes only balance the load. Each piece of a range carries the counts above it, so poor routes cost time, never truth.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_roc._kernels.arrays import (
    BLOCK,
    Array,
    Table,
    length,
    run_lengths,
    run_starts,
    scrambled,
    slices,
    split_table,
)
from spark_roc._kernels.keys import Keyed, Keys, distinct, hashes, keys_at
from spark_roc._kernels.sorting import ClassScores, collapse_many_ties, collapsed, in_order
from spark_roc._metrics.counts import SIDES

_POWERS = 2.0 ** np.arange(-20, 21)
_PROBABILITY_EDGES = np.concatenate([_POWERS[:14], np.arange(1, 64) / 64])
_OTHER_EDGES = np.concatenate([-_POWERS, _POWERS])
_LOOKUP_CELLS = 1 << 15


class Outside(NamedTuple):
    """What a range must know of the rest of its curve, from one batch or summed over all."""

    curve: int  # its position among the large curves
    weights: Array  # for each class: above the range, down to its end, and in all


class Part(NamedTuple):
    """What a batch has for one range or shard."""

    keys: Keys
    rows: Table | ClassScores
    outside: Outside | None = None  # None for a shard


@dataclass(frozen=True)
class Routes:
    shards: int = 1
    large: Keys = field(default_factory=list)
    cuts: list[Array] = field(default_factory=list)  # for each large curve, the rank at which each range begins
    # A tie whose other scores or clusters differ cannot collapse. So workers may share a range that is one tie.
    shares: list[Array] = field(default_factory=list)

    @property
    def ranges(self) -> int:
        return sum(int(shares.sum()) for shares in self.shares)

    def split(self, batch: Keyed, to_all: bool) -> Iterator[tuple[int, Part]]:
        """Each slot's part: ranges first, then shards. `to_all` includes those for which the batch has nothing."""
        slot = 0
        for lane, (keys, table) in enumerate(batch.split(self._lanes(batch), len(self.cuts) + self.shards)):
            is_large = lane < len(self.cuts)
            if to_all or length(table):
                yield from enumerate(self._split_curve(lane, keys, table) if is_large else [Part(keys, table)], slot)
            slot += int(self.shares[lane].sum()) if is_large else 1

    def _lanes(self, flush: Keyed) -> Array:
        """For each key: its position among the large curves, or else their number plus its shard."""
        large = len(self.cuts)
        shards = large + (hashes(flush.keys) % np.uint64(max(self.shards, 1))).astype(np.int64)
        if not large:
            return shards
        both = [pa.concat_arrays(columns) for columns in zip(self.large, flush.keys, strict=True)]
        numbers = distinct(both, large + flush.curves)[1]
        positions = np.full(len(numbers), -1)
        positions[numbers[:large]] = np.arange(large)
        found = positions[numbers[large:]]
        return np.where(found < 0, shards, found)

    def _split_curve(self, lane: int, keys: Keys, table: Table) -> Iterator[Part]:
        cuts, ranges = self.cuts[lane], len(self.cuts[lane]) + 1
        parts: list[Table] | list[ClassScores]
        if (scores := ClassScores.from_table(table)) is not None:
            pos, neg = (split_table({"rank": own}, find_ranges(cuts, own), ranges) for own in scores[:2])
            dropped = [0] * len(cuts) + [scores.dropped]
            parts = [ClassScores(p["rank"], n["rank"], d) for p, n, d in zip(pos, neg, dropped, strict=True)]
            weights = [[len(own["rank"]) for own in side] for side in (pos, neg)]
        else:
            parts = split_table(table, find_ranges(cuts, table["rank"]), ranges)
            weights = [[part[side].sum(dtype=float) for part in parts] for side in SIDES]
        above = np.cumsum([[0.0, *own] for own in weights], axis=1)
        for at, shares in enumerate(self.shares[lane]):
            part, outside = parts[at], Outside(lane, above[:, [at, at + 1, -1]])
            if 0 < at < len(cuts) and cuts[at] == np.nextafter(cuts[at - 1], math.inf):  # the range is one tie
                part = collapse_many_ties(part.to_table() if isinstance(part, ClassScores) else part)
            if shares == 1 or isinstance(part, ClassScores):
                yield Part(keys, part, outside)
            else:
                own_share = scrambled(part["cluster" if "cluster" in part else "other"]) % np.uint64(shares)
                yield from (Part(keys, own, outside) for own in split_table(part, own_share, shares))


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
    found = np.concatenate([of_cells.take(find_cells(keys[rows])) for rows in slices(len(keys), BLOCK)])
    searched = np.flatnonzero(found == unsure)
    found[searched] = np.searchsorted(cuts, keys[searched], "right")
    return found


def plan_routes(sample: Keyed, parts: int, edges: Array) -> Routes:
    """Cut the curves of a sample into about `parts` equal ranges. `edges` serve where the sample shows nothing."""
    table = in_order(sample.table)
    # Ties collapse before the shuffle, so they add no load, unless a comparison or clusters keep them apart.
    load = collapsed(table)
    starts, step = run_starts(load["curve"]), max(length(load) // parts, 1)
    lengths = run_lengths(starts, length(load))
    large = np.flatnonzero(2 * lengths > step)
    bounds = np.append(run_starts(table["curve"]), length(table))
    cuts, shares = [], []
    for curve in large:
        rank, every = table["rank"][bounds[curve] : bounds[curve + 1]], max(length(table) // parts, 1)
        quantiles, counts = np.unique(rank[every::every], return_counts=True)
        ties = quantiles[counts > 1]
        even = load["rank"][starts[curve] :][step : lengths[curve] : step]
        # Sorted input shows only stretches of one curve, so only a curve that fills much of the sample gets the edges.
        unseen = _unseen(edges, rank) if 4 * len(rank) > length(table) else edges[:0]
        cuts.append(np.unique(np.concatenate([even, ties, np.nextafter(ties, math.inf), unseen])))
        shares.append(np.ones(len(cuts[-1]) + 1, int))
        if "other" in table or "cluster" in table:
            shares[-1][np.searchsorted(cuts[-1], ties, side="right")] = counts[counts > 1]
    return Routes(parts if sample.keys or not cuts else 0, keys_at(sample.keys, large), cuts, shares)


def fixed_edges(scores: Array) -> Array:
    """Scores at which to cut an input whose first scores are these, in case it is sorted."""
    if np.any((np.abs(scores) > 1) | (scores * np.nanmax(scores, initial=0.0) < 0)):
        return _OTHER_EDGES
    return _PROBABILITY_EDGES * (-1.0 if np.any(scores < 0) else 1.0)


def _unseen(edges: Array, sampled: Array) -> Array:
    """The edges beyond the sample's ends, and those with nothing sampled between them and the next."""
    ordered = np.sort(edges)
    before = np.searchsorted(sampled, ordered)
    return np.asarray(ordered[(before == 0) | (before == np.append(before[1:], len(sampled)))])
