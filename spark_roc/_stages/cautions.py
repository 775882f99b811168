"""Warnings that save people from a wrong conclusion."""

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_roc._metrics import figures
from spark_roc._settings import Settings
from spark_roc._stages import series
from spark_roc._stages.holding import naming_changed_input

WIDE_BOUNDS = 0.001
FEW_ROWS = 50


def find_cautions(curves: DataFrame, settings: Settings, statistics: bool) -> list[str]:
    measured = figures.auc_figures(settings)
    sizes = ("pos_rows", "neg_rows") if settings.weight_kind == "sampling" else ("positives", "negatives")
    has_two_scores = (F.col("thresholds") == 2) & (F.col("unsure_pairs") == 0)
    extremes = F.when(has_two_scores, F.array("lowest", "highest"))
    found = curves.groupBy(series.score_name(settings).alias("name")).agg(
        F.count(F.lit(1)).alias("curves"),
        ((F.max("thresholds") == 2) & (F.min(extremes) == F.max(extremes))).alias("is_hard"),
        F.count_if(measured["verdict"] == "worse_than_random").alias("reversed"),
        F.max(measured["auc_upper_bound"] - measured["auc_lower_bound"]).alias("width"),
        F.count_if(figures.is_defined() & (F.least(*sizes) < FEW_ROWS)).alias("small"),
    )
    with naming_changed_input():
        by_score = sorted(found.collect())
    return [caution for score in by_score for caution in _cautions(score, statistics and settings.has_variance)]


def _cautions(score: Row, has_interval: bool) -> list[str]:
    def where(count: int) -> str:
        return f" in {count:,} of {score.curves:,} results" if score.curves > 1 else ""

    cautions = []
    if score.is_hard:
        cautions.append(
            f"The score {score.name!r} has only two distinct values, so it probably holds hard predictions. "
            "Its AUC understates the model: give the probability or the raw score instead."
        )
    if score.reversed:
        cautions.append(
            f"The AUC of {score.name!r} is below 0.5{where(score.reversed)}: the reversed score gives 1 - AUC. "
            "Check `positive`, and name the column in lower_is_positive if low scores mean positive."
        )
    if (score.width or 0) > WIDE_BOUNDS:
        cautions.append(
            f"The bucket bounds on the AUC of {score.name!r} are up to {score.width:.2g} apart, because different "
            'scores share buckets. Use method="exact" for the exact figure.'
        )
    if score.small and has_interval:
        cautions.append(
            f"The interval for {score.name!r} is too narrow{where(score.small)}: "
            f"a class has fewer than {FEW_ROWS} rows."
        )
    return cautions
