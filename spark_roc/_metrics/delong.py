"""DeLong's standard error of the AUC, and the interval on top of it."""

from statistics import NormalDist

from spark_roc._metrics.auc import auc
from spark_roc._metrics.counts import SIDES
from spark_roc._metrics.metric import Metric, per_pair
from spark_roc._metrics.sweep import Merges, Ops, Sums, Sweep, Terms, Values, weight_above
from spark_roc._model.settings import Settings

# What is left of a sum of squares below this share is the rounding of the subtraction, not spread.
_ROUNDING = 1e-13

MOMENTS: Merges = {f"{side}_m{power}": "sum" for side in SIDES for power in range(3)}


def moments(side: str, mass: Values, value: Values) -> Terms:
    first = mass * value
    return {f"{side}_m0": mass, f"{side}_m1": first, f"{side}_m2": first * value}


def squared_errors(ops: Ops, sums: Sums, side: str, centre: Values) -> Values:
    """sum(mass * (value - centre)^2), from the sums of `moments`."""
    mass, first, second = (sums[f"{side}_m{power}"] for power in range(3))
    spread = second - centre * (first * 2 - centre * mass)
    return ops.where(spread > second * _ROUNDING, spread, 0.0)


def standard_error(ops: Ops, curve: Sums, errors: Terms, settings: Settings) -> Values:
    """From each class's squared errors, in units of the other class's weight. Null for too few rows."""
    variance = 0.0
    for side, total in zip(SIDES, ("positives", "negatives"), strict=True):
        size = curve[f"{side}_rows" if settings.is_sampling else total]
        scaled = per_pair(ops, curve, per_pair(ops, curve, errors[side]))
        variance = variance + ops.where(size > 1, scaled * ops.divide(size, size - 1), None)
    return ops.sqrt(variance)


def normal_quantile(confidence: float) -> float:
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def interval(estimate: Values, error: Values, confidence: float) -> tuple[Values, Values]:
    margin = error * normal_quantile(confidence)
    return estimate - margin, estimate + margin


def interval_columns(ops: Ops, estimate: Values, error: Values, settings: Settings) -> Terms:
    low, high = interval(estimate, error, settings.confidence)
    return {"auc_se": error, "auc_ci_low": ops.share(low), "auc_ci_high": ops.share(high)}


def _terms(at: Sweep, settings: Settings) -> Terms:
    # Placements are measured from the range's own ends: raw moments would cancel when the AUC is near 1.
    return {
        **moments("pos", at.pos_mass, weight_above(at.fp, at.neg) - at.fp_above),
        **moments("neg", at.neg_mass, at.tp_end - weight_above(at.tp, at.pos)),
        "fp_above": at.fp_above,
        "tp_end": at.tp_end,
    }


def _about_the_mean(ops: Ops, segment: Sums, curve: Sums) -> Terms:
    """Moves a segment's moments from its range's end to the mean placement of the curve."""
    losses, positives = curve["losses"], segment["positives"]
    centres = {
        "pos": ops.divide(losses, positives) - segment["fp_above"],
        "neg": ops.divide(losses, segment["negatives"]) - (positives - segment["tp_end"]),
    }
    return {f"{side}_errors": squared_errors(ops, segment, side, centre) for side, centre in centres.items()}


def _finish(ops: Ops, curve: Sums, settings: Settings) -> Terms:
    error = standard_error(ops, curve, {side: curve[f"{side}_errors"] for side in SIDES}, settings)
    return interval_columns(ops, auc(ops, curve["wins"], curve["losses"]), error, settings)


DELONG = Metric(
    terms=_terms,
    merges={**MOMENTS, "fp_above": "max", "tp_end": "max", "pos_errors": "sum", "neg_errors": "sum"},
    finish=_finish,
    second_terms=_about_the_mean,
)
