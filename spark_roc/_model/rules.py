"""The rules of `at`, read from their text."""

import math
from dataclasses import dataclass
from fractions import Fraction

from spark_roc._model.errors import SparkRocError

_RATES = ("fpr", "tpr", "precision", "alert_rate")


@dataclass(frozen=True)
class Rule:
    name: str
    numbers: tuple[float, ...] = ()

    @property
    def prefers_lowest(self) -> bool:
        """Whether the lowest threshold wins among equal keys; otherwise the highest does."""
        return self.name in ("tpr", "threshold")


def parse_rule(text: str) -> Rule:
    name, equals, value = (part.strip() for part in text.partition("="))
    name = "tpr" if name == "recall" else name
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
        f"{text!r} is not a rule for `at`. Use fpr=X, tpr=X (or recall=X), precision=X or alert_rate=X with X from "
        "0 to 1, threshold=X, youden, f1, or cost=A:B with the costs of a false positive and a false negative."
    )


def _costs(text: str) -> tuple[float, float]:
    """The two costs as whole numbers where they can be, so that 0.1:0.3 ties exactly where 1:3 does."""
    per_fp, per_fn = (Fraction(repr(float(part))) for part in text.split(":"))
    if min(per_fp, per_fn) < 0:
        raise ValueError(text)
    share = per_fp / (per_fp + per_fn)
    scale = share.denominator if share.denominator < 2**53 else 1
    return float(share * scale), float((1 - share) * scale)
