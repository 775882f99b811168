"""A curve is known by its group values and its *series*: a score column, taken per group or pooled.

Series 0 to n - 1 are the n score columns per group; series n to 2n - 1 are the same, pooled over all groups.
"""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_roc._settings import Settings


def curve_keys(settings: Settings) -> list[str]:
    return [*group_keys(settings), "series"]


def group_keys(settings: Settings) -> list[str]:
    return [f"group{position}" for position in range(len(settings.group_by))]


def signs(settings: Settings) -> list[float]:
    """By series: what turns a score into one that is higher for positives, and back."""
    return [-1.0 if name in settings.lower_is_positive else 1.0 for name in settings.score] * 2


def sign(settings: Settings) -> Column:
    return _by_series(signs(settings)) if settings.lower_is_positive else F.lit(1.0)


def score_name(settings: Settings) -> Column:
    return _by_series(settings.score * 2)


def is_overall(settings: Settings) -> Column:
    return F.col("series") >= len(settings.score)


def from_names(settings: Settings) -> Column:
    """The series of a row of a result table."""
    positions = F.create_map(*(F.lit(part) for at, name in enumerate(settings.score) for part in (name, at)))
    position = positions[F.col("score_column")]
    return (position + F.col("is_overall").cast("int") * len(settings.score)).cast("int")


def _by_series(values: Sequence[object]) -> Column:
    return F.get(F.array(*map(F.lit, values)), F.col("series"))
