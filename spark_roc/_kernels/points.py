"""Choosing among a curve's points: those of the thinned curve, and the best under each rule.

A choice among what was chosen from each block is the choice among all, so blocks and ranges choose first.
"""

import math
from collections.abc import Iterator

import numpy as np

from spark_roc._kernels.arrays import OPS, Array, Table, concatenated, length, run_lengths, run_starts, take
from spark_roc._kernels.sweeping import of_each
from spark_roc._metrics.curve import cell, enters, leaps, origin_score, point_columns
from spark_roc._metrics.metric import is_defined
from spark_roc._metrics.operating_points import chosen_columns, merit, most_merit
from spark_roc._metrics.sweep import Point, Terms
from spark_roc._model.rules import Rule
from spark_roc._model.settings import Settings

STRETCH = 128


def candidates(points: Table, curves: Table, settings: Settings, sign: float) -> Table:
    is_kept = np.zeros(length(points), bool)
    if settings.thinned_points and length(points):
        rows = _near_new_cells(points, curves, settings.thinned_points)
        is_kept[rows] = _stays(take(points, rows), curves, settings.thinned_points)
    if settings.at and length(points):
        is_kept[_contenders(points, curves, settings, sign)] = True
    return take(points, is_kept)


def pick_best_scores(at: Point, curves: Table, settings: Settings) -> Array:
    """Of some points of one curve, those that the rules pick."""
    if not settings.at:
        return np.empty(0)
    points = {"curve": np.zeros(len(at.score), np.uint8), "score": at.score, "tp": at.tp, "fp": at.fp}
    return np.asarray(at.score[_contenders(points, curves, settings, at.sign)])


def with_both_classes(points: Table, curves: Table) -> Table:
    is_kept = is_defined(of_each(curves, points["curve"], "positives", "negatives"))
    return points if is_kept.all() else take(points, np.broadcast_to(is_kept, length(points)))


def curve_rows(points: Table, curves: Table, sign: float) -> Terms:
    return {"curve": points["curve"], "order": 0.0 - points["score"], **point_columns(_at(points, curves, sign))}


def origins_and_thinned(points: Table, curves: Table, settings: Settings) -> Table:
    """`points` are the candidates of whole curves, in the order of the sweep."""
    origins = take(_origins(curves, origin_score(OPS, curves)), is_defined(curves))
    if not settings.thinned_points or not length(points := with_both_classes(points, curves)):
        return origins
    return _after(origins, take(points, _stays(points, curves, settings.thinned_points)))


def operating_points(points: Table, curves: Table, settings: Settings, sign: float) -> Iterator[Terms]:
    """For each rule, a row for each curve. Flagging nothing is a candidate too, and no range holds it."""
    points = _after(_origins(curves, np.full(length(curves), math.inf)), points)
    for position, (text, rule) in enumerate(zip(settings.at, settings.rules, strict=True)):
        rows, merits = _best(points["curve"], _at(points, curves, sign), rule, settings)
        best = _at(take(points, rows), curves, sign)
        columns = chosen_columns(best, merits, rule.name == "threshold", curves, settings)
        own = {"order": np.full(length(curves), float(position)), "rule": np.full(length(curves), text, object)}
        yield {"curve": curves["curve"], **own, **columns}


def _near_new_cells(points: Table, curves: Table, most: int) -> Array | slice:
    """Cells never fall along a curve, so a stretch whose ends share one has no point inside it that stays."""
    if points["curve"][0] != points["curve"][-1] or curves["thresholds"][points["curve"][0]] < most:
        return slice(None)
    ends = np.append(np.arange(0, length(points), STRETCH), length(points) - 1)
    at = _at(take(points, ends), curves, 1.0)
    changing = ends[np.flatnonzero(np.diff(cell(OPS, at.tpr, at.fpr, most)))]
    is_near = np.zeros(length(points), bool)
    is_near[ends] = True
    is_near[np.minimum(changing[:, None] + np.arange(STRETCH), ends[-1])] = True
    return np.flatnonzero(is_near)


def _stays(points: Table, curves: Table, most: int) -> Array:
    at, starts = _at(points, curves, 1.0), run_starts(points["curve"])
    cells = cell(OPS, at.tpr, at.fpr, most)
    before, after = np.roll(cells, 1), np.roll(cells, -1)
    before[starts], after[starts - 1] = 0.0, math.inf
    is_short = of_each(curves, points["curve"], "thresholds")["thresholds"] < most
    return np.asarray(enters(before, cells) | leaps(cells, after) | is_short)


def _contenders(points: Table, curves: Table, settings: Settings, sign: float) -> Array:
    """The rows that the rules pick. A rule looks inside a stretch only if that might beat the best of their ends."""
    starts = run_starts(points["curve"])
    ends = np.unique(
        np.concatenate([np.arange(0, length(points), STRETCH), starts, starts[1:] - 1, [length(points) - 1]])
    )
    curve, sizes = points["curve"][ends], np.diff(ends, append=ends[-1] + 1)
    at, next_tp = _at(take(points, ends), curves, sign), points["tp"][np.append(ends[1:], ends[-1])]
    own, picked = np.searchsorted(starts, ends, "right") - 1, []
    for rule in settings.rules:
        best, merits = _best(curve, at, rule, settings)
        bound, is_later = most_merit(rule, at, next_tp, settings.weighted), np.arange(len(ends)) >= best[own]
        wins_a_tie = (bound == merits[own]) & (is_later == rule.prefers_lowest) & (bound > -math.inf)
        opened = np.flatnonzero(((bound > merits[own]) | wins_a_tie) & (sizes > 1))
        rows = ends[best]
        if len(opened):
            inside = ends[opened, None] + np.minimum(np.arange(STRETCH), sizes[opened, None] - 1)
            near = take(points, rows := np.union1d(rows, inside))
            rows = rows[_best(near["curve"], _at(near, curves, sign), rule, settings)[0]]
        picked.append(rows)
    return np.concatenate(picked)


def _best(curve: Array, at: Point, rule: Rule, settings: Settings) -> tuple[Array, Array]:
    """The row that the rule picks in each curve, and its merit."""
    starts = run_starts(curve)
    # Weights that overflow give NaN. They are refused later, and must not fail here first.
    merits = np.fmax(merit(rule, at, settings.weighted), -math.inf)
    highest = np.maximum.reduceat(merits, starts)
    equals = np.flatnonzero(merits == np.repeat(highest, run_lengths(starts, len(merits))))
    firsts = run_starts(curve[equals])
    return equals[np.roll(firsts, -1) - 1 if rule.prefers_lowest else firsts], highest


def _at(points: Table, curves: Table, sign: float) -> Point:
    totals = of_each(curves, points["curve"], "positives", "negatives")
    return Point(OPS, points["score"], sign, points["tp"], points["fp"], **totals)


def _origins(curves: Table, score: Array) -> Table:
    return {"curve": curves["curve"], "score": score, "tp": np.zeros(len(score)), "fp": np.zeros(len(score))}


def _after(origins: Table, points: Table) -> Table:
    both = concatenated([origins, points])
    return take(both, np.argsort(both["curve"], kind="stable"))
