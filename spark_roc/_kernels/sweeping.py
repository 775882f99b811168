"""Sweeping sorted observations: those of one range, or of many whole curves at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spark_roc._kernels.arrays import (
    BLOCK,
    OPS,
    Array,
    Table,
    by_curve,
    length,
    merged,
    run_lengths,
    run_starts,
    running_sums,
    slices,
    take,
)
from spark_roc._kernels.bands import band_parts
from spark_roc._kernels.observations import completed
from spark_roc._kernels.routes import Outside
from spark_roc._metrics.auc import unsure_pairs
from spark_roc._metrics.counts import COUNTS, SIDES, mass_names
from spark_roc._metrics.metric import is_defined
from spark_roc._metrics.summary import Summary
from spark_roc._metrics.sweep import Sweep, Terms, pinned, weight_above

_RUNNING = (("pos", "tp", "positives"), ("neg", "fp", "negatives"))


class Block(NamedTuple):
    counts: Table  # one row for each threshold
    segments: Table  # one row for each curve
    points: Table  # the thresholds of the curves that have both classes, or of all if a rule gives one
    bands: Table  # the sums of what the block has of each
    curves: Table  # what is known of every curve, by its number


def swept(thresholds: Table, outside: Outside | None, summary: Summary, sign: float) -> Iterator[Block]:
    """`thresholds` are collapsed observations. Without `outside` they make up whole curves."""
    running, curves = _accumulated(thresholds, outside)
    has_weight = (thresholds["pos"] + thresholds["neg"]).astype(bool, copy=False)
    curves["thresholds"] = by_curve({"thresholds": has_weight}, summary.merges, thresholds["curve"])["thresholds"]
    has_points = bool(summary.settings.points or summary.settings.at)
    is_one_class_enough = bool(summary.settings.thresholds)
    for rows in slices(length(thresholds), BLOCK):
        block, through = take(thresholds, rows), take(running, rows)
        curve = block["curve"]
        facts = of_each(curves, curve, "positives", "negatives", "fp_above", "tp_end")
        counts = completed(block)
        at = _at(counts, through | facts, summary, sign)
        terms = {name: counts[name] for name in COUNTS} | summary.terms(at)
        terms["thresholds"] = 1.0 if has_weight[rows].all() else has_weight[rows]
        terms["unsure_pairs"] = unsure_pairs(OPS, counts) if "lowest" in thresholds else 0.0
        segments = by_curve(terms, summary.merges, curve)
        points = {"curve": curve, "score": counts["lowest"], **through}
        is_point = has_weight[rows] & (is_defined(facts) | is_one_class_enough) & has_points
        bands = band_parts(curve, at, summary.settings) if summary.settings.bands else {"curve": curve[:0]}
        yield Block(counts, segments, points if is_point.all() else take(points, is_point), bands, curves)


def _at(counts: Terms, known: Table, summary: Summary, sign: float) -> Sweep:
    own = {mass: counts[name] for mass, name in mass_names(summary.settings).items()}
    own |= {
        "pos": counts["pos"],
        "neg": counts["neg"],
        "buckets": counts if summary.settings.method == "bucket" else None,
    }
    return Sweep(OPS, score=counts["lowest"], sign=sign, **own, **known)


def placed(observations: Table, outside: Outside | None) -> Table:
    """For each observation: the weight of each class that outscores it, and the totals of its curve."""
    rows, starts = length(observations), run_starts(observations["curve"], observations["rank"])
    ties = merged({side: observations[side] for side in SIDES}, COUNTS, starts, rows)
    ties["curve"] = observations["curve"][starts]
    running, curves = _accumulated(ties, outside)
    found = of_each(curves, observations["curve"], "positives", "negatives")
    for side, count, _ in _RUNNING:
        # Not the tie's own weight: a worker that shares a tie with others holds only some of it.
        before = np.roll(running[count], 1)
        before[run_starts(ties["curve"])] = curves[f"{count}_above"]
        above = weight_above(running[count], running[count] - before)
        found[f"{side}_above"] = np.repeat(above, run_lengths(starts, rows))
    return found


def of_each(curves: Table, curve: Array, *names: str) -> Table:
    """Some columns of `curves` for rows in the order of their curves. One value serves where they have one curve."""
    own = curve[:1] if len(curve) and curve[0] == curve[-1] else curve
    return take({name: curves[name] for name in names}, own)


def _accumulated(thresholds: Table, outside: Outside | None) -> tuple[Table, Table]:
    """`tp` and `fp` at each threshold; and for each curve, its totals and its counts at both ends of the range."""
    starts = run_starts(thresholds["curve"])
    running, curves = {}, {}
    for position, (side, count, total) in enumerate(_RUNNING):
        sums = running_sums(thresholds[side], starts)
        own = sums[starts + run_lengths(starts, len(sums)) - 1] * 1.0
        above, end, curves[total] = outside.weights[position, :, None] if outside else (own * 0.0, own, own)
        is_exact = outside is None or thresholds[side].dtype == bool
        running[count] = sums + (above if outside else 0.0) if is_exact else pinned(OPS, sums, own, above, end)
        curves |= {f"{count}_above": above, f"{count}_end": end}
    return running, curves
