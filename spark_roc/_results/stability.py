"""The population stability index of each curve against its reference."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_roc._engines.formulas import OPS
from spark_roc._metrics.bands import equal_band
from spark_roc._metrics.drift import PSI_BANDS, psi_term
from spark_roc._metrics.grid import NO_BUCKET
from spark_roc._results.matching import Matching, same
from spark_roc._results.result import Result


def psi_table(part: Result, reference: Result, matching: Matching) -> DataFrame | None:
    """The keys and `psi`, for a part of the result against a part of the reference. None if they share no bands."""
    own, theirs = part.settings, reference.settings
    if part.is_empty or reference.is_empty:
        return None
    if own.edges and own.edges == theirs.edges:
        columns = {"band": F.col("band"), "weight": _weight()}
        bands = matching.theirs(reference, "bands", **columns)
        listed = _listed(bands, matching, F.lit(None))
        rows = matching.own(part, "bands", **columns).join(listed, same(matching.matched))
    elif "buckets" in part.tables and "buckets" in reference.tables and len(_grids(part) | _grids(reference)) == 1:
        columns = {"bucket": F.col("bucket_key"), "weight": _weight()}
        listed = _listed(_tenths(matching.theirs(reference, "buckets", **columns), matching), matching, F.col("cut"))
        rows = matching.own(part, "buckets", **columns).join(listed, same(matching.matched))
        cuts_above = F.size(F.filter("cuts", lambda cut: cut > F.col("bucket")))
        rows = rows.withColumn("band", F.least(cuts_above + 1, F.size("cuts")))  # the last band takes the rest
    else:
        return None
    return _summed(rows, matching)


def _weight() -> Column:
    return F.col("positives") + F.col("negatives")


def _grids(result: Result) -> set[int]:
    return {run.grid_version for run in result.runs}


def _tenths(buckets: DataFrame, matching: Matching) -> DataFrame:
    """The reference's bands, each with its last bucket as `cut`."""
    curve, weight = Window.partitionBy(*matching.reference_keys), F.col("reference_weight")
    before = F.sum(weight).over(curve.orderBy(F.desc("reference_bucket")).rowsBetween(Window.unboundedPreceding, -1))
    band = equal_band(OPS, F.coalesce(before, F.lit(0.0)), F.sum(weight).over(curve), PSI_BANDS)
    banded = buckets.where(F.col("reference_bucket") != NO_BUCKET).withColumn("reference_band", band)
    sums = F.sum(weight).alias("reference_weight"), F.min("reference_bucket").alias("cut")
    return banded.groupBy(*matching.reference_keys, "reference_band").agg(*sums)


def _listed(bands: DataFrame, matching: Matching, cut: Column) -> DataFrame:
    """A row for each curve of the reference, with the `weights` and `cuts` of its bands in order."""
    each = F.struct("reference_band", F.col("reference_weight").alias("weight"), cut.cast("bigint").alias("cut"))
    found = bands.groupBy(*matching.reference_keys).agg(F.sort_array(F.collect_list(each)).alias("bands"))
    return found.withColumns({"weights": F.col("bands.weight"), "cuts": F.col("bands.cut")}).drop("bands")


def _summed(rows: DataFrame, matching: Matching) -> DataFrame:
    bands = rows.groupBy(*matching.keys, "weights", "band").agg(F.sum("weight").alias("weight"))
    own = F.map_from_entries(F.collect_list(F.struct(F.col("band").cast("int"), "weight")))
    curves = bands.groupBy(*matching.keys, "weights").agg(own.alias("own"), F.sum("weight").alias("total"))
    curves = curves.withColumn("reference_total", F.aggregate("weights", F.lit(0.0), lambda total, each: total + each))

    def term(weight: Column, position: Column) -> Column:
        share = F.try_divide(F.try_element_at("own", position + 1), "total")
        return F.lit(psi_term(OPS, share, F.try_divide(weight, "reference_total")))

    psi = F.aggregate(F.transform("weights", term), F.lit(0.0), lambda total, each: total + each)
    # One band holds everything on both sides, so its 0 would say nothing.
    is_known = (F.least("total", "reference_total") > 0) & (F.size("weights") > 1)
    return curves.select(*matching.keys, F.when(is_known, psi).alias("psi"))
