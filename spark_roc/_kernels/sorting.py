"""Putting observations in the order of the sweep, and collapsing their ties."""

import numpy as np

from spark_roc._kernels.arrays import Array, Table, length, merged, run_starts, take
from spark_roc._kernels.observations import with_weighted_counts
from spark_roc._metrics.counts import COUNTS
from spark_roc._metrics.probability import PROBABILITY_SUMS
from spark_roc._metrics.sweep import Merges

# In a comparison, `other` is the rank under the other score. Observations that collapse agree on the placements.
_MERGES: Merges = {**COUNTS, **PROBABILITY_SUMS, "baseline_pos_above": "max", "baseline_neg_above": "max"}
_ORDER = ("curve", "rank", "other", "cluster")
_ONE = np.uint64(1)


def is_plain(observations: Table) -> bool:
    """Of one curve, and each a valid row with no weight."""
    return len(observations) == 4 and observations["pos"].dtype == bool and not observations["curve"].any()


def in_order(observations: Table) -> Table:
    if is_plain(observations):
        rank, pos = _sorted_with_flags(observations["rank"], observations["pos"])
        return {"curve": observations["curve"], "rank": rank, "pos": pos, "neg": ~pos}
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


def collapsed(ordered: Table, if_at_most: float = 1.0) -> Table:
    """Ties as one observation each, if that leaves at most this share of them."""
    places, rows = {name: ordered[name] for name in _ORDER if name in ordered}, length(ordered)
    least_left = np.count_nonzero(ordered["rank"][1:] != ordered["rank"][:-1]) + 1
    if least_left >= rows or least_left > rows * if_at_most:
        return ordered
    starts = run_starts(*places.values())
    if len(starts) == rows or len(starts) > rows * if_at_most:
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


def _sorted_with_flags(values: Array, flags: Array) -> tuple[Array, Array]:
    """Doubles of one sign have a bit to spare. With the flag in it, a plain sort does: thrice as fast as argsort."""
    is_negative = np.signbit(values)
    if is_negative.any() and not is_negative.all():
        halves = (
            _sorted_with_flags(values[rows], flags[rows]) for rows in map(np.flatnonzero, (is_negative, ~is_negative))
        )
        values, flags = map(np.concatenate, zip(*halves, strict=True))
        return values, flags
    # Inverting the bits of negative doubles makes the largest magnitude come first.
    inverse = np.uint64(2**64 - 1 if is_negative.any() else 0)
    words = values.view(np.uint64) ^ inverse
    words <<= _ONE
    words |= flags
    words.sort()
    flags = (words.astype(np.uint8) & 1).view(bool)
    words >>= _ONE
    words ^= inverse
    return words.view(float), flags
