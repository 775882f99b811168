"""Tallies: the counts of a set of observations. A histogram has one per bucket, a census one per curve."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._settings import Settings
from spark_roc._stages import grid
from spark_roc._stages.observations import has_weight

_NO_BUCKET = -1  # for rows that make no threshold, being invalid or weightless
_EXTREMES = {"lowest": F.min, "highest": F.max, "marks": F.bit_or}
# Without weights these equal `pos` and `neg`, and are not worth a scan's time.
_WEIGHTED_ONLY = {"pos_rows": "pos", "neg_rows": "neg", "pos_squares": "pos", "neg_squares": "neg"}
_COUNTS = ("rows", "rows_dropped", "pos", "neg", *_WEIGHTED_ONLY)


def tally(observations: DataFrame, keys: list[str], settings: Settings) -> DataFrame:
    """Each key and running total adds about a twentieth to a scan's time, so none is kept in vain."""
    counts = _counts(settings.weighted, by_bucket="bucket" in keys)
    has_one_series = len(settings.score) == 1 and not settings.overall
    # Some key must remain, or an empty input would get a tally.
    if has_one_series and "series" in keys and len(keys) > 1:
        keys, counts["series"] = [key for key in keys if key != "series"], F.lit(0)
    return observations.groupBy(*keys).agg(*(count.alias(name) for name, count in counts.items()))


def histogram(observations: DataFrame, keys: list[str], settings: Settings) -> DataFrame:
    bucket = F.when(has_weight(settings.weighted), grid.bucket(F.col("score"))).otherwise(_NO_BUCKET)
    return tally(observations.withColumn("bucket", bucket), [*keys, "bucket"], settings)


def combine(tallies: DataFrame, keys: list[str], *more: Column) -> DataFrame:
    merges = [
        _EXTREMES.get(name, F.sum)(name).alias(name) for name in tallies.columns if name in (*_EXTREMES, *_COUNTS)
    ]
    return tallies.groupBy(*keys).agg(*merges, *more)


def completed(tallies: DataFrame) -> DataFrame:
    """With the columns that only weighted tallies count."""
    if "pos_rows" in tallies.columns:
        return tallies
    return tallies.withColumns({name: F.col(same) for name, same in _WEIGHTED_ONLY.items()})


def is_mixed() -> Column:
    """Whether a tally holds more than one distinct score."""
    return F.col("lowest") < F.col("highest")


def _counts(weighted: bool, by_bucket: bool) -> dict[str, Column]:
    every_row, rows = F.count(F.lit(1)), F.count("score")
    if by_bucket and not weighted:
        rows = F.when(F.col("bucket") != _NO_BUCKET, every_row).otherwise(0)
    threshold = F.when(has_weight(weighted), F.col("score"))
    counts = {"rows": rows, "rows_dropped": every_row - rows, "marks": F.bit_or("marks")}
    counts |= {"lowest": F.min(threshold), "highest": F.max(threshold)}
    for side in ("pos", "neg"):
        weight = F.when(F.col("score").isNotNull(), F.col(side)).otherwise(0.0)
        counts[side] = F.sum(weight)
        if weighted:
            counts[f"{side}_rows"] = F.count_if(weight > 0).cast("double")
            counts[f"{side}_squares"] = F.sum(weight * weight)
    return counts if weighted else counts | {"neg": rows - counts["pos"]}
