"""What a sweep is reduced to: terms to sum, keys to maximise, and the cells that thin the curve.

An engine reduces each *segment*, a run of thresholds within one range and one cell, to one row.
"""

import math
from dataclasses import dataclass

from spark_roc._metrics.rules import Rule
from spark_roc._metrics.sweep import Ops, Sweep, Values, weight_above

# A thinned curve keeps its detail on a log axis down to an FPR of about one over this.
_LOG_SPAN = 1e8
# Cell edges lie off round numbers, where rounding alone would decide the side.
_EDGE_SHIFT = 1 / math.pi

POINT = ("score", "tp", "fp")
RANGE_FACTS = ("positives", "negatives", "fp_above", "tp_end")


@dataclass(frozen=True)
class Reduction:
    weighted: bool
    squared_mass: bool  # sampling weights enter the variance squared
    statistics: bool  # False leaves AUC and the curve alone
    points: int = 0  # of the thinned curve, if there is one
    max_fpr: float | None = None
    rules: tuple[Rule, ...] = ()

    def mass(self, weight: Values) -> Values:
        return weight * weight if self.squared_mass else weight

    def sums(self, at: Sweep) -> dict[str, Values]:
        negatives_above = weight_above(at.fp, at.neg)
        terms = {
            "pos": at.pos,
            "neg": at.neg,
            # Both are summed so that an AUC of 0 or 1 comes out exactly, whatever the weights.
            "wins": at.pos * (at.negatives - negatives_above),
            "losses": at.pos * negatives_above,
        }
        if self.statistics:
            terms["precision_sum"] = at.pos * at.precision
            # Placements are measured from the range's own ends: raw moments would cancel when the AUC is near 1.
            terms |= moments("pos", at.pos_mass, negatives_above - at.fp_above)
            terms |= moments("neg", at.neg_mass, at.tp_end - weight_above(at.tp, at.pos))
        if self.max_fpr is not None:
            terms["partial_area"] = _area_before(at, at.negatives * self.max_fpr)
        return terms

    def maxima(self, at: Sweep) -> dict[str, Values]:
        if not self.statistics:
            return {}
        separation = at.separation
        return {"separation": at.ops.greatest(separation, -separation)}

    def cell(self, at: Sweep) -> Values:
        return cell(at.ops, at.tpr, at.fpr, self.points)


def cell(ops: Ops, tpr: Values, fpr: Values, points: int) -> Values:
    """Which of the curve's equal stretches a point lies in, measured along TPR, FPR and log FPR together."""
    progress = tpr + fpr + ops.log1p(fpr * _LOG_SPAN) * (1 / math.log1p(_LOG_SPAN))
    return ops.floor(progress * ((points - 2) / 3) + _EDGE_SHIFT)


def moments(name: str, mass: Values, value: Values) -> dict[str, Values]:
    first = mass * value
    return {f"{name}_m0": mass, f"{name}_m1": first, f"{name}_m2": first * value}


def _area_before(at: Sweep, cut: Values) -> Values:
    """The part of each step's trapezoid that lies left of `cut` false positives."""
    width = at.ops.least(at.ops.greatest(cut - (at.fp - at.neg), 0.0), at.neg)
    return width * (at.tp - at.pos + at.pos * at.ops.ratio(width, at.neg) * 0.5)


def shift_sums(side: str, weight: Values, mass: Values, shift: Values) -> dict[str, Values]:
    """A comparison's terms. `shift` is how much more of the other class outscores a row under the challenger."""
    return {side: weight, f"{side}_shift": weight * shift, **moments(side, mass, shift)}


SHIFT_SUMS = [name for side in ("pos", "neg") for name in shift_sums(side, 0, 0, 0)]
