"""The figures of `summary` and of a curve's points, from one row of sums per curve."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_roc._metrics import delong
from spark_roc._settings import Settings


def is_defined() -> Column:
    return (F.col("positives") > 0) & (F.col("negatives") > 0)


def auc(extra_wins: Column | float = 0.0) -> Column:
    return F.try_divide(F.col("wins") + extra_wins, F.col("wins") + F.col("losses"))


def auc_figures(settings: Settings) -> dict[str, Column]:
    # A pair inside a bucket of several scores was counted as half a win; it may be a whole one, or none.
    doubt = F.col("unsure_pairs") / 2
    value = auc()
    return {
        "auc": value,
        "auc_lower_bound": _clipped(auc(-doubt)),
        "auc_upper_bound": _clipped(auc(doubt)),
        "gini": value * 2 - 1,
        "verdict": F.when(value == 1, "perfect")
        .when(F.abs(value - 0.5) <= (1e-12 if settings.weighted else 0.0), "random")
        .when(value > 0.5, "better_than_random")
        .when(value < 0.5, "worse_than_random")
        .otherwise("undefined"),
    }


def statistics(settings: Settings) -> dict[str, Column]:
    pairs = F.col("positives") * F.col("negatives")
    figures = {
        "ks": F.try_divide(F.col("separation"), pairs),
        "average_precision": _clipped(F.try_divide(F.col("precision_sum"), F.col("positives"))),
    }
    if settings.has_variance:
        error = delong.standard_error(sampling=settings.weight_kind == "sampling")
        low, high = delong.interval(auc(), error, settings.confidence)
        figures |= {"auc_se": error, "auc_ci_low": _clipped(low), "auc_ci_high": _clipped(high)}
    if settings.max_fpr is not None:
        area = F.try_divide(F.col("partial_area"), pairs)
        chance, best = settings.max_fpr**2 / 2, settings.max_fpr
        figures |= {"partial_auc": area, "partial_auc_standardized": (1 + (area - chance) / (best - chance)) / 2}
    return {name: F.when(is_defined(), figure) for name, figure in figures.items()}


def point_figures(tp: Column, fp: Column) -> dict[str, Column]:
    positives, negatives = F.col("positives"), F.col("negatives")
    return {
        "tp": tp,
        "fp": fp,
        "tn": negatives - fp,
        "fn": positives - tp,
        "tpr": F.try_divide(tp, positives),
        "fpr": F.try_divide(fp, negatives),
        "precision": F.try_divide(tp, tp + fp),
    }


def _clipped(share: Column) -> Column:
    # Not least() and greatest(), which would turn null into a number.
    return F.when(share < 0, 0.0).when(share > 1, 1.0).otherwise(share)
