"""The buckets: an order-preserving key that does not depend on the data, so that results merge by key.

Stored results hold these keys. Any change to them needs a new GRID_VERSION.
"""

import math

from pyspark.sql import Column
from pyspark.sql import functions as F

GRID_VERSION = 1

# Even widths would fail on scores that crowd near 0 or 1, so cells are even in log-odds between those, and in log
# magnitude outside. At this resolution no two four-decimal probabilities share a cell.
_CELLS_PER_UNIT = 4096.0
_FINE_UNITS = 16.0
_TAIL_CELLS_PER_UNIT = 64.0
_REGION_WIDTH = 1 << 18  # more cells than the doubles' logarithms, -745 to 710, can fill


def bucket(score: Column) -> Column:
    """Regions in order: -inf, negative, 0, between 0 and 1, 1, above 1, +inf."""
    return (
        F.when((score > 0) & (score < 1), _cell(3, F.log(score / (1 - score))))
        .when(score == 0, 2 * _REGION_WIDTH)
        .when(score == 1, 4 * _REGION_WIDTH)
        .when(score == math.inf, 6 * _REGION_WIDTH)
        .when(score == -math.inf, 0)
        .when(score < 0, _cell(1, -F.log(-score)))
        .otherwise(_cell(5, F.log(score)))
    )


def _cell(region: int, position: Column) -> Column:
    fine = F.greatest(F.least(position, F.lit(_FINE_UNITS)), F.lit(-_FINE_UNITS))
    cell = fine * (_CELLS_PER_UNIT - _TAIL_CELLS_PER_UNIT) + position * _TAIL_CELLS_PER_UNIT
    return F.floor(cell) + region * _REGION_WIDTH
