"""The table `operating_points`: each rule of `at` is a merit to maximise over the points, the origin included."""

import math
from dataclasses import replace

from spark_roc._config.arguments import Rule
from spark_roc._config.settings import Settings
from spark_roc._metrics.curve import compute_origin_score, compute_point_columns
from spark_roc._metrics.delong import compute_normal_quantile
from spark_roc._metrics.terms import DRIFT, Point, Sums, Terms, Values, is_defined

_UNMET = -math.inf
# Weighted sums differ in their last digits from run to run. Differences this small must not pick the threshold.
_LAST_DIGITS = 2.0**-40


def compute_merit(rule: Rule, at: Point, weighted: bool) -> Values:
    where, ratio = at.ops.where, at.ops.ratio
    slack = DRIFT if weighted else 0.0

    def steadied(value: Values, scale: Values) -> Values:
        return at.ops.floor(ratio(value, scale) / _LAST_DIGITS + 0.5) if weighted else value

    match rule.name, rule.numbers:
        case "fpr", (most,):
            return where(at.fpr <= most * (1 + slack), at.tp, _UNMET)
        case "tpr", (least,):
            return where(at.tpr >= least * (1 - slack), -at.fp, _UNMET)
        case "precision", (least,):
            return where(at.precision >= least * (1 - slack), at.tp, _UNMET)
        case "alert_rate", (most,):
            return where(at.alert_rate <= most * (1 + slack), at.tp, _UNMET)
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
    if rule.name == "alert_rate":
        return first.ops.where(compute_merit(rule, first, weighted) > _UNMET, last_tp, _UNMET)
    if rule.name == "threshold":  # a point whose score is not known may lie before it
        return first.ops.where(first.score < first.sign * rule.numbers[0], _UNMET, 0.0)
    return compute_merit(rule, replace(first, tp=last_tp), weighted)


def compute_chosen_columns(best: Point, best_merit: Values, is_given: Values, curve: Sums, settings: Settings) -> Terms:
    """Null where no point meets the rule. One class is enough only where the threshold is given."""
    where, has_weight = best.ops.where, curve["positives"] + curve["negatives"] > 0
    is_met = (is_defined(curve) | (has_weight & is_given)) & (best_merit > _UNMET)
    score = where(best.tp + best.fp == 0, compute_origin_score(best.ops, curve), best.score)
    columns = compute_point_columns(replace(best, score=score)) | {"alert_rate": best.alert_rate}
    return {
        name: where(is_met, value, None) for name, value in (columns | compute_wilson_columns(best, settings)).items()
    }


def has_wilson(settings: Settings) -> bool:
    """Only where the counts are those of independent rows."""
    return settings.cluster is None and settings.counts_rows


def compute_wilson_columns(at: Point, settings: Settings) -> Terms:
    if not has_wilson(settings):
        return {}
    ops, z, columns = at.ops, compute_normal_quantile(settings.confidence), {}
    rates = {"tpr": (at.tp, at.positives), "fpr": (at.fp, at.negatives), "precision": (at.tp, at.tp + at.fp)}
    for name, (count, total) in rates.items():
        centre, margin = count + z * z / 2, ops.sqrt(ops.divide(count * (total - count), total) + z * z / 4) * z
        low, high = ((centre + side * margin) / (total + z * z) for side in (-1.0, 1.0))
        columns[f"{name}_ci_low"] = ops.where((count == 0) & (total > 0), 0.0, ops.clip_share(low))
        columns[f"{name}_ci_high"] = ops.where((count == total) & (total > 0), 1.0, ops.clip_share(high))
    return columns
