"""Putting observations in the order of the sweep, and collapsing their ties."""

import math
from typing import NamedTuple

import numpy as np

from spark_roc._kernels.arrays import Array, Table, length, merged, run_starts, scrambled, take
from spark_roc._kernels.observations import with_weighted_counts
from spark_roc._metrics.counts import COUNTS, SIDES
from spark_roc._metrics.probability import PROBABILITY_SUMS
from spark_roc._metrics.sweep import Merges

# In a comparison, `other` is the rank under the other score. Observations that collapse agree on the placements.
_MERGES: Merges = {**COUNTS, **PROBABILITY_SUMS, "baseline_pos_above": "max", "baseline_neg_above": "max"}
_ORDER = ("curve", "rank", "other", "cluster")
# A collapsed observation is over twice the size of a plain one.
_WORTH_COLLAPSING = 0.4
_SAMPLE_ROWS = 1 << 13


class ClassScores(NamedTuple):
    """The rows of one curve that have no weights, and carry nothing along."""

    pos: Array  # the sort keys of each class
    neg: Array
    dropped: int

    @classmethod
    def from_table(cls, observations: Table) -> "ClassScores | None":
        if observations["pos"].dtype != bool or not observations.keys() <= {"curve", "rank", *SIDES, "rows_dropped"}:
            return None
        pos, neg = (observations["rank"].compress(observations[side]) for side in SIDES)
        return cls(pos, neg, length(observations) - len(pos) - len(neg))

    def to_table(self) -> Table:
        keys = np.concatenate([self.pos, self.neg, np.full(self.dropped, math.inf)])
        kind = np.repeat(np.arange(3, dtype=np.uint8), [len(self.pos), len(self.neg), self.dropped])
        table = {"curve": np.zeros(len(keys), np.uint8), "rank": keys, "pos": kind == 0, "neg": kind == 1}
        return table | ({"rows_dropped": kind == 2} if self.dropped else {})


def collapse_many_ties(observations: Table) -> Table:
    """Only where that leaves few rows, which a sample mostly rules out without a sort."""
    if (rows := length(observations)) > _SAMPLE_ROWS:
        drawn = np.unique(np.random.default_rng(0).integers(0, rows, _SAMPLE_ROWS))
        hashes = np.zeros(len(drawn), np.uint64)
        for name in (name for name in _ORDER if name in observations):
            hashes = scrambled(hashes ^ observations[name].take(drawn).astype(float).view(np.uint64))
        # If every row had a twin, the sample would hold half as many pairs as this.
        if len(drawn) - len(np.unique(hashes)) < min(len(drawn) ** 2 / rows, len(drawn) / 4):
            return observations
    is_one_curve = not observations["curve"].any()
    if is_one_curve and (scores := ClassScores.from_table(observations)) is not None:
        counted = _count_ties(scores)
    else:
        counted = collapsed(in_order(observations))
    return counted if length(counted) <= rows * _WORTH_COLLAPSING else observations


def _count_ties(scores: ClassScores) -> Table:
    """One observation for each class and score."""
    (pos, pos_counts), (neg, neg_counts) = (np.unique(own, return_counts=True) for own in scores[:2])
    table = ClassScores(pos, neg, min(scores.dropped, 1)).to_table()
    counts = np.concatenate([pos_counts, neg_counts, [scores.dropped] * bool(scores.dropped)]) * 1.0
    return table | {name: column * counts for name, column in table.items() if column.dtype == bool}


def in_order(observations: Table) -> Table:
    if not length(observations):
        return observations
    prefixes, order = _nearly_sorted(observations["curve"], observations["rank"])
    ordered = take(observations, order)
    rank, other = ordered["rank"], ordered.get("other")
    is_early = rank[1:] < rank[:-1]
    if other is not None:
        is_early |= (rank[1:] == rank[:-1]) & (other[1:] < other[:-1])
    is_early &= prefixes[1:] == prefixes[:-1]
    if len(unsettled := np.unique(prefixes[1:][is_early])):
        starts, stops = (np.searchsorted(prefixes, unsettled, side) for side in ("left", "right"))
        rows = np.repeat(stops - np.cumsum(stops - starts), stops - starts) + np.arange((stops - starts).sum())
        settled = rows[np.lexsort([ordered[name][rows] for name in reversed(_ORDER) if name in ordered])]
        for column in ordered.values():
            column[rows] = column[settled]
    return ordered


def collapsed(ordered: Table) -> Table:
    """Ties as one observation each."""
    places, rows = {name: ordered[name] for name in _ORDER if name in ordered}, length(ordered)
    if np.all(ordered["rank"][1:] != ordered["rank"][:-1]) or len(starts := run_starts(*places.values())) == rows:
        return ordered
    counts = {name: column for name, column in with_weighted_counts(ordered).items() if name not in places}
    return take(places, starts) | merged(counts, _MERGES, starts, rows)


def _nearly_sorted(curve: Array, rank: Array) -> tuple[Array, Array]:
    """The curve, the rank's leading bits and the row's number fit one word, and words sort far faster than argsort.

    Gives the words without the numbers, and the numbers. Only rows that agree in the former may still be out of order.
    """
    signed = rank.view(np.int64) >> 63
    signed &= 2**63 - 1
    signed ^= rank.view(np.int64)
    signed -= signed.min()
    words, row_bits = signed.view(np.uint64), len(rank).bit_length()
    rank_bits = 64 - row_bits - int(curve.max()).bit_length()
    words >>= np.uint64(max(int(words.max()).bit_length() - rank_bits, 0))
    if curve.any():
        words |= curve.astype(np.uint64) << np.uint64(rank_bits)
    words <<= np.uint64(row_bits)
    words |= np.arange(len(rank), dtype=np.uint64)
    words.sort()
    order = signed & ((1 << row_bits) - 1)
    words >>= np.uint64(row_bits)
    return words, order
