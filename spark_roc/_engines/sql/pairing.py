"""The sums of a comparison."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.formulas import COLUMN, merged, merged_columns
from spark_roc._engines.sql.holding import unchanged
from spark_roc._metrics.comparison import SHIFT_SUMS, shift_terms
from spark_roc._metrics.sweep import Merges
from spark_roc._model.keys import curve_keys
from spark_roc._model.settings import Settings

_MERGES: Merges = {**SHIFT_SUMS, "checksum": "sum"}


def shift_sums(pairs: DataFrame, curves: DataFrame, challenger: int, settings: Settings) -> DataFrame:
    """SHIFT_SUMS for each of the challenger's curves, from its placed pairs."""
    keys, terms = curve_keys(settings), shift_terms(COLUMN, settings) | {"checksum": F.col("checksum")}
    shifts = pairs.groupBy(*keys).agg(*merged(terms, _MERGES))

    # The two curves give the rest. Their checksum cancels that of this read, unless the rows changed.
    of_both = ("wins", "losses")
    own = curves.where(F.col("score_position") == challenger).select(
        *keys, *of_both, "positives", "negatives", "pos_rows", "neg_rows", (-F.col("checksum")).alias("checksum")
    )
    baseline = curves.where(F.col("score_position") == settings.target(challenger).class_position)
    baseline = baseline.withColumn("score_position", F.lit(challenger))
    baseline = baseline.select(*keys, *(F.col(name).alias(f"baseline_{name}") for name in of_both))
    together = own.unionByName(baseline, allowMissingColumns=True).unionByName(shifts, allowMissingColumns=True)
    found = together.groupBy(*keys).agg(*merged_columns(list(_MERGES), _MERGES))
    return found.where(unchanged(F.coalesce("checksum", F.lit(0)) == 0))
