"""Where observations go: a large curve is cut into ranges of scores, and all other curves hash to shards.

Routes only balance the load. Each piece of a range carries the counts above it, so poor routes cost time, never truth.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_roc._kernels.arrays import Array, Table, length, run_lengths, run_starts, scrambled, stable_order, take
from spark_roc._kernels.keys import Keyed, Keys, distinct, hashes, keys_at
from spark_roc._kernels.sorting import collapsed, in_order
from spark_roc._metrics.counts import SIDES

_POWERS = 2.0 ** np.arange(-20, 21)
_PROBABILITY_EDGES = np.concatenate([_POWERS[:14], np.arange(1, 64) / 64])
_OTHER_EDGES = np.concatenate([-_POWERS, _POWERS])
# A collapsed observation is over twice the size of a plain one.
_WORTH_COLLAPSING = 0.4


class Outside(NamedTuple):
    """What a range must know of the rest of its curve, from one flush or summed over all."""

    curve: int  # its position among the large curves
    thresholds: int  # the curve has at least this many
    weights: Array  # for each class: above the range, down to its end, and in all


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

    def pieces(
        self, flush: Keyed, to_all: bool, graded: Callable[[Table], Table]
    ) -> Iterator[tuple[int, Keyed, Outside | None]]:
        """Each slot's observations: ranges first, then shards. `to_all` includes curves that the flush lacks.

        `graded` gives observations the ranks that the cuts are in.
        """
        slot = 0
        for lane, part in enumerate(self._by_lane(flush)):
            is_large = lane < len(self.cuts)
            if to_all or length(part.table):
                part = Keyed(part.keys, graded(part.table))
                # A shard is sorted here only for the sake of its ties, and rows that differ in their keys have none.
                if is_large or part.curves <= length(part.table) * _WORTH_COLLAPSING:
                    part = Keyed(part.keys, in_order(part.table))
                for offset, (own, outside) in enumerate(self._ranges(lane, part) if is_large else [(part, None)]):
                    yield slot + offset, Keyed(own.keys, collapsed(own.table, _WORTH_COLLAPSING)), outside
            slot += int(self.shares[lane].sum()) if is_large else 1

    def _by_lane(self, flush: Keyed) -> Iterator[Keyed]:
        lanes = self._lanes(flush)
        if flush.curves > 1:
            keys, table = flush.in_order_of(lanes)
            flush = Keyed(keys, take(table, stable_order(table["curve"])))
        first_curves = np.cumsum([0, *np.bincount(lanes, minlength=len(self.cuts) + self.shards)])
        bounds = np.searchsorted(flush.table["curve"], first_curves.astype(flush.table["curve"].dtype))
        return map(flush.part, map(slice, bounds[:-1], bounds[1:]))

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

    def _ranges(self, lane: int, curve: Keyed) -> Iterator[tuple[Keyed, Outside]]:
        rank = curve.table["rank"]
        bounds = np.concatenate([[0], np.searchsorted(rank, self.cuts[lane]), [len(rank)]])
        above = np.array([_sums_before(curve.table[side], bounds) for side in SIDES])
        thresholds = int(np.count_nonzero(rank[1:] != rank[:-1]))
        for at, shares in enumerate(self.shares[lane]):
            part = curve.part(slice(bounds[at], bounds[at + 1]))
            outside = Outside(lane, thresholds, above[:, [at, at + 1, -1]])
            if shares == 1:
                yield part, outside
            else:
                own_share = scrambled(part.table["cluster" if "cluster" in part.table else "other"]) % np.uint64(shares)
                yield from ((part.part(own_share == share), outside) for share in range(shares))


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


def _sums_before(weights: Array, bounds: Array) -> Array:
    starts = np.unique(bounds[bounds < len(weights)])
    is_flags = weights.dtype == bool
    own = map(np.count_nonzero, np.split(weights, starts)[1:]) if is_flags else np.add.reduceat(weights, starts)
    return np.cumsum([0.0, *own])[np.searchsorted(starts, bounds)]
