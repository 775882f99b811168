"""The table `operating_points`: each rule of `at` is a merit to maximise over the points, the origin included."""

import math
from dataclasses import replace

from spark_roc._config.arguments import Rule
from spark_roc._config.settings import Settings
from spark_roc._metrics.curve import compute_origin, compute_point_columns
from spark_roc._metrics.rates import compute_independent_columns
from spark_roc._metrics.terms import DRIFT, Point, Sums, Terms, Values, is_defined

_UNMET = -math.inf
# Weighted sums differ in their last digits from run to run. Differences this small must not pick the threshold.
_LAST_DIGITS = 2.0**-40


def compute_merit(rule: Rule, at: Point, weighted: bool) -> Values:
    where, ratio = at.ops.where, at.ops.ratio
    slack = DRIFT if weighted else 0.0

    def steadied(value: Values, scale: Values) -> Values:
        return at.ops.floor(ratio(value, scale) / _LAST_DIGITS + 0.5) if weighted else value

    def shifted(limit: float, whole: Values = 1.0) -> Values:
        """By half of the way to the nearer end."""
        return limit + at.ops.least(limit, whole - limit) * (rule.shift / 2) if rule.shift else limit

    match rule.name, rule.numbers:
        case "fpr", (most,):
            return where(at.fpr <= shifted(most) * (1 + slack), at.tp, _UNMET)
        case "tpr", (least,):
            return where(at.tpr >= shifted(least) * (1 - slack), -at.fp, _UNMET)
        case "precision", (least,):
            return where(at.precision >= least * (1 - slack), at.tp, _UNMET)
        case "alert_rate", (most,):
            return where(at.alert_rate <= shifted(most) * (1 + slack), at.tp, _UNMET)
        case "alerts", (most,):
            return where(at.tp + at.fp <= shifted(most, at.positives + at.negatives) * (1 + slack), at.tp, _UNMET)
        case "threshold", (threshold,):
            return where(at.score >= at.sign * threshold, 0.0, _UNMET)
        case "cost", (per_fp, per_fn):
            cost = at.fp * per_fp + (at.positives - at.tp) * per_fn
            return steadied(-cost, at.negatives * per_fp + at.positives * per_fn)
        case "youden", ():
            return steadied(at.separation, at.positives * at.negatives)
        case "f1", ():
            return steadied(ratio(at.tp * 2.0, at.tp + at.fp + at.positives), 1.0)
    raise NotImplementedError(rule)


def bound_merit(rule: Rule, first: Point, last_tp: Values, weighted: bool) -> Values:
    """A bound for the points from `first` on to one with `last_tp`: none has fewer negatives, or more positives."""
    if rule.held_rate == "alert_rate":
        return first.ops.where(compute_merit(rule, first, weighted) > _UNMET, last_tp, _UNMET)
    if rule.name == "threshold":  # a point whose score is not known may lie before it
        return first.ops.where(first.score < first.sign * rule.numbers[0], _UNMET, 0.0)
    return compute_merit(rule, replace(first, tp=last_tp), weighted)


def compute_chosen_columns(best: Point, best_merit: Values, is_given: Values, curve: Sums, settings: Settings) -> Terms:
    """Null where no point meets the rule. One class is enough only where the rule looks at no label."""
    where, has_weight = best.ops.where, curve["positives"] + curve["negatives"] > 0
    can_pick = is_defined(curve) | (has_weight & is_given) if settings.has_labels else has_weight
    is_met = can_pick & (best_merit > _UNMET)
    origin = compute_origin(best.ops, curve).items()
    scores = {name: where(best.tp + best.fp == 0, own, getattr(best, name)) for name, own in origin}
    columns = compute_operating_columns(replace(best, **scores), settings)
    return {name: where(is_met, value, None) for name, value in columns.items()}


def compute_operating_columns(at: Point, settings: Settings) -> Terms:
    """All that follows from a point's counts."""
    columns = compute_point_columns(at) | {"alert_rate": at.alert_rate, "alerts": at.tp + at.fp}
    counts = {"tp": at.tp, "fp": at.fp, "pos": at.positives, "neg": at.negatives}
    return columns | (compute_independent_columns(at.ops, counts, settings) if settings.has_independent_counts else {})
