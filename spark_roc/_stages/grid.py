"""The buckets: an order-preserving key that does not depend on the data, so that results merge by key.

Even widths would fail on scores that crowd near 0 or 1. So cells follow the logarithm of the odds between 0 and 1, and
of the magnitude outside: 4,096 cells to a unit in the middle, where no two four-decimal probabilities share one, and
ever fewer in the far tails.

Stored results hold these keys. Any change to them needs a new GRID_VERSION.
"""

import math

from pyspark.sql import Column
from pyspark.sql import functions as F

GRID_VERSION = 1

_CELLS = float(1 << 18)
_REGION_WIDTH = 1 << 19


def bucket(score: Column) -> Column:
    """Regions in order: -inf, negative, 0, between 0 and 1, 1, above 1, +inf. Null for a null score."""
    return (
        F.when((score > 0) & (score < 1), 3 * _REGION_WIDTH - _cells_above(score / (1 - score)))
        .when(score == -math.inf, 0)
        .when(score < 0, _REGION_WIDTH + _cells_above(-score))
        .when(score == 0, 2 * _REGION_WIDTH)
        .when(score == 1, 4 * _REGION_WIDTH)
        .when(score < math.inf, 5 * _REGION_WIDTH - _cells_above(score))
        .when(score == math.inf, 6 * _REGION_WIDTH)
    )


def _cells_above(magnitude: Column) -> Column:
    """1 / (1 + x^(1/16)) is a logistic curve in log x.

    Unlike logarithms, square roots round alike on every platform, so the order holds and stored keys stay true.
    """
    return F.floor(_CELLS / (1 + F.sqrt(F.sqrt(F.sqrt(F.sqrt(magnitude))))))
