"""The rules of `at`: each is a key to maximise over the thresholds."""

import math
from dataclasses import dataclass
from fractions import Fraction

from spark_roc._errors import SparkRocError
from spark_roc._metrics.sweep import DRIFT, Sweep, Values

UNMET = -math.inf
_RATES = ("fpr", "tpr", "precision", "alert_rate")
# Weighted sums differ in their last digits from run to run. Differences this small must not pick the threshold.
_LAST_DIGITS = 2.0**-40


@dataclass(frozen=True)
class Rule:
    name: str
    numbers: tuple[float, ...] = ()

    @property
    def prefers_lowest(self) -> bool:
        """Whether the lowest threshold wins among equal keys; otherwise the highest does."""
        return self.name in ("tpr", "threshold")

    def key(self, at: Sweep, weighted: bool) -> Values:
        where, ratio = at.ops.where, at.ops.ratio
        slack = DRIFT if weighted else 0.0

        def steadied(value: Values, scale: Values) -> Values:
            return at.ops.floor(ratio(value, scale) / _LAST_DIGITS + 0.5) if weighted else value

        match self.name, self.numbers:
            case "fpr", (most,):
                return where(at.fpr <= most * (1 + slack), at.tp, UNMET)
            case "tpr", (least,):
                return where(at.tpr >= least * (1 - slack), -at.fp, UNMET)
            case "precision", (least,):
                return where(at.precision >= least * (1 - slack), at.tp, UNMET)
            case "alert_rate", (most,):
                return where(ratio(at.tp + at.fp, at.positives + at.negatives) <= most * (1 + slack), at.tp, UNMET)
            case "threshold", (threshold,):
                return where(at.score >= at.sign * threshold, 0.0, UNMET)
            case "cost", (per_fp, per_fn):
                cost = at.fp * per_fp + (at.positives - at.tp) * per_fn
                return steadied(-cost, at.negatives * per_fp + at.positives * per_fn)
            case "youden", ():
                return steadied(at.separation, at.positives * at.negatives)
            case _:
                return steadied(ratio(at.tp * 2.0, at.tp + at.fp + at.positives), 1.0)


def parse_rule(text: str) -> Rule:
    name, equals, value = (part.strip() for part in text.partition("="))
    try:
        if name in ("youden", "f1") and not equals:
            return Rule(name)
        if (name in _RATES and 0 <= float(value) <= 1) or (name == "threshold" and not math.isnan(float(value))):
            return Rule(name, (float(value),))
        if name == "cost":
            return Rule(name, _costs(value))
    except (ValueError, ZeroDivisionError):
        pass
    raise SparkRocError(
        f"{text!r} is not a rule for `at`. Use fpr=X, tpr=X, precision=X or alert_rate=X with X from 0 to 1, "
        "threshold=X, youden, f1, or cost=A:B with the costs of a false positive and a false negative."
    )


def _costs(text: str) -> tuple[float, float]:
    """The two costs as whole numbers where they can be, so that 0.1:0.3 ties exactly where 1:3 does."""
    per_fp, per_fn = (Fraction(repr(float(part))) for part in text.split(":"))
    if min(per_fp, per_fn) < 0:
        raise ValueError(text)
    share = per_fp / (per_fp + per_fn)
    scale = share.denominator if share.denominator < 2**53 else 1
    return float(share * scale), float((1 - share) * scale)
