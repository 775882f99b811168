"""From placed rows to the sums of clusters, of lots of clusters, and of curves."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_roc._engines.formulas import COLUMN, OPS
from spark_roc._engines.sql.holding import unchanged
from spark_roc._metrics.clusters import cluster_terms, lot_terms, pair_terms
from spark_roc._metrics.sweep import Terms
from spark_roc._model.keys import CLUSTER

_LOTS = 1024


def curve_sums(placed: DataFrame, curves: DataFrame, keys: list[str], is_difference: bool) -> DataFrame:
    """The checksums of `curves` cancel those of this read, unless the rows changed."""
    clusters = _summed(placed, [*keys, CLUSTER], pair_terms(COLUMN, is_difference))
    clusters = clusters.withColumn("lot", F.pmod(F.hash(CLUSTER), F.lit(_LOTS)))
    lots = _summed(clusters, [*keys, "lot"], cluster_terms(OPS, COLUMN, _over([*keys, "lot"])))
    terms = lot_terms(OPS, COLUMN, _over(keys))
    both = lots.withColumns(terms).unionByName(
        curves.select(*keys, (-F.col("checksum")).alias("checksum")), allowMissingColumns=True
    )
    found = _summed(both, keys, {name: F.col(name) for name in terms})
    return found.where(unchanged(F.coalesce("checksum", F.lit(0)) == 0))


def _over(keys: list[str]) -> dict[str, Column]:
    return {name: F.sum(name).over(Window.partitionBy(*keys)) for name in ("lost", "pairs")}


def _summed(rows: DataFrame, keys: list[str], terms: Terms) -> DataFrame:
    own = rows.select(*keys, "checksum", *(F.lit(term).alias(name) for name, term in terms.items()))
    return own.groupBy(*keys).agg(*(F.sum(name).alias(name) for name in (*terms, "checksum")))
