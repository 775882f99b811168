"""DeLong's variance and the normal theory on top of it, as Spark columns."""

import math
from statistics import NormalDist

from pyspark.sql import Column
from pyspark.sql import functions as F

# What is left of a sum of squares below this share is the rounding of the subtraction, not spread.
_ROUNDING = 1e-13


def squared_errors(name: str, centre: Column) -> Column:
    """sum(mass * (value - centre)^2), from the sums that `moments(name, ...)` declared."""
    mass, first, second = (F.col(f"{name}_m{power}") for power in range(3))
    spread = second - centre * (first * 2 - centre * mass)
    return F.when(spread > second * _ROUNDING, spread).otherwise(0.0)


def standard_error(sampling: bool) -> Column:
    """From `pos_errors` and `neg_errors`, each in units of the other class's weight. Null for too few rows."""

    def term(name: str, total: Column, other_total: Column) -> Column:
        size = F.col(f"{name}_rows") if sampling else total
        errors = F.try_divide(F.col(f"{name}_errors"), F.pow(total * other_total, 2))
        return F.when(size > 1, errors * F.try_divide(size, size - 1))

    positives, negatives = F.col("positives"), F.col("negatives")
    return F.sqrt(term("pos", positives, negatives) + term("neg", negatives, positives))


def interval(estimate: Column, error: Column, confidence: float) -> tuple[Column, Column]:
    margin = error * -NormalDist().inv_cdf((1 - confidence) / 2)
    return estimate - margin, estimate + margin


def two_sided_p(z: Column) -> Column:
    """Spark has no erfc: a power series serves near 0, and Laplace's continued fraction in the tails."""
    size = F.abs(z)
    depths = F.sequence(F.lit(80), F.lit(1))
    series = F.aggregate(depths, F.lit(1.0), lambda inner, k: 1 + inner * size * size / (2 * k + 1))
    fraction = F.aggregate(depths, size, lambda inner, k: size + k / inner)
    density = F.exp(-size * size / 2) * math.sqrt(2 / math.pi)
    return F.when(size < 3, 1 - density * size * series).when(size >= 3, density / fraction)
