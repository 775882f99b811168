"""The result tables: their columns, and how each is drawn from the one row per curve."""

import math

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._metrics import figures
from spark_roc._metrics.reduction import POINT
from spark_roc._metrics.rules import UNMET
from spark_roc._settings import Settings
from spark_roc._stages import series, tallies
from spark_roc._stages.columns import quoted

_CURVE = "threshold tp fp tn fn tpr fpr precision"
_BUCKET_NAMES = {
    "bucket_key": "bucket",
    "bucket_lowest": "lowest",
    "bucket_highest": "highest",
    "rows": "rows",
    "rows_dropped": "rows_dropped",
    "positives": "pos",
    "negatives": "neg",
    "bucket_positive_rows": "pos_rows",
    "bucket_negative_rows": "neg_rows",
    "bucket_positive_squares": "pos_squares",
    "bucket_negative_squares": "neg_squares",
}
# This is the stored format. The group columns, is_overall and score_column come before these.
COLUMNS = {
    name: columns.split()
    for name, columns in {
        "summary": "rows rows_dropped positives negatives auc auc_lower_bound auc_upper_bound verdict method auc_se "
        "auc_ci_low auc_ci_high gini ks average_precision partial_auc partial_auc_standardized",
        "curve": _CURVE,
        "operating_points": f"rule {_CURVE}",
        "group_auc": "groups groups_undefined auc_mean auc_by_weight auc_by_positives",
        "comparison": "baseline auc baseline_auc difference difference_se difference_ci_low difference_ci_high z "
        "p_value",
        "buckets": " ".join(_BUCKET_NAMES),
    }.items()
}
_NOT_DOUBLE = dict.fromkeys(("rows", "rows_dropped", "groups", "groups_undefined", "bucket_key"), "bigint")
_NOT_DOUBLE |= dict.fromkeys(("verdict", "method", "rule", "baseline"), "string")


def group_names(settings: Settings) -> list[str]:
    """The group columns' names in the result: the same in every table, and never those of another column."""
    taken = {"is_overall", "score_column", "run_id", *(column for columns in COLUMNS.values() for column in columns)}
    names: list[str] = []
    for position, name in enumerate(settings.group_by):
        others = {other.lower() for other in (*names, *settings.group_by[position + 1 :])}
        while name.lower() in taken | others:
            name = f"group_{name}"
        names.append(name)
    return names


def published(name: str, frame: DataFrame, settings: Settings, values: dict[str, Column] | None = None) -> DataFrame:
    """Table `name` in its public form. A column comes from `values` if they are given, and is null if not in them."""
    if values is None:
        values = {column: F.col(column) for column in COLUMNS[name]}
    groups = group_names(settings)
    return frame.select(
        *(F.col(key).alias(group) for key, group in zip(series.group_keys(settings), groups, strict=True)),
        series.is_overall(settings).alias("is_overall"),
        series.score_name(settings).alias("score_column"),
        *(values.get(column, F.lit(None)).cast(_type_of(column)).alias(column) for column in COLUMNS[name]),
    )


def with_group_keys(table: DataFrame, settings: Settings) -> DataFrame:
    """A published table with its group columns under their internal names again."""
    keys = series.group_keys(settings)
    return table.toDF(*keys, *table.columns[len(keys) :])


def empty(name: str, summary: DataFrame) -> DataFrame:
    leading = summary.columns[: summary.columns.index("score_column") + 1]
    own = (F.lit(None).cast(_type_of(column)).alias(column) for column in COLUMNS[name])
    return summary.select(*map(quoted, leading), *own).limit(0)


def summary(curves: DataFrame, settings: Settings, statistics: bool) -> DataFrame:
    values = {name: F.col(name) for name in ("rows", "rows_dropped", "positives", "negatives")}
    values |= {"method": F.lit(settings.method), **figures.auc_figures(settings)}
    return published("summary", curves, settings, values | (figures.statistics(settings) if statistics else {}))


def thinned_curve(curves: DataFrame, settings: Settings) -> DataFrame:
    origin = F.array(F.array(_origin_score(), F.lit(0.0), F.lit(0.0)))
    points = curves.withColumn("point", F.explode(F.when(figures.is_defined(), F.concat(origin, F.col("points")))))
    return published("curve", points, settings, _point(settings, *(F.col("point")[at] for at in range(len(POINT)))))


def whole_curve_points(thresholds: DataFrame, curves: DataFrame, settings: Settings) -> DataFrame:
    zero = F.lit(0.0)
    origins = curves.withColumns({"score": _origin_score(), "tp": zero, "fp": zero}).select(*thresholds.columns)
    return origins.unionByName(thresholds).where(figures.is_defined())


def whole_curve(points: DataFrame, settings: Settings) -> DataFrame:
    return published("curve", points, settings, _point(settings, *map(F.col, POINT)))


def operating_points(curves: DataFrame, settings: Settings) -> DataFrame:
    chosen = [
        F.struct(F.lit(rule).alias("rule"), F.col(f"best{position}").alias("best"))
        for position, rule in enumerate(settings.at)
    ]
    rows = curves.select("*", F.inline(F.array(*chosen)))
    best = F.when(figures.is_defined() & (F.col("best.key") > UNMET), F.col("best"))
    score = F.when(best["tp"] + best["fp"] == 0, _origin_score()).otherwise(best["score"])
    values = {"rule": F.col("rule"), **_point(settings, score, best["tp"], best["fp"])}
    return published("operating_points", rows, settings, values)


def mean_aucs(members: DataFrame, settings: Settings) -> DataFrame:
    """The columns of `group_auc`, from one row per curve and value of `within`."""
    auc, has_rows = figures.auc(), F.col("rows") > 0

    def mean(weight: Column) -> Column:
        return F.try_divide(F.sum(auc * weight), F.sum(F.when(auc.isNotNull(), weight)))

    return members.groupBy(*series.curve_keys(settings)).agg(
        F.count_if(has_rows).alias("groups"),
        F.count_if(has_rows & auc.isNull()).alias("groups_undefined"),
        F.avg(auc).alias("auc_mean"),
        mean(F.col("positives") + F.col("negatives")).alias("auc_by_weight"),
        mean(F.col("positives")).alias("auc_by_positives"),
    )


def stored_buckets(histogram: DataFrame, settings: Settings) -> DataFrame:
    values = {stored: F.col(internal) for stored, internal in _BUCKET_NAMES.items()}
    return published("buckets", tallies.completed(histogram), settings, values)


def restored_buckets(buckets: DataFrame, settings: Settings) -> DataFrame:
    """The histogram that `stored_buckets` was made from."""
    positional = buckets.toDF(*series.group_keys(settings), "is_overall", "score_column", *_BUCKET_NAMES.values())
    return positional.withColumns({"series": series.from_names(settings), "marks": F.lit(0)})


def _point(settings: Settings, score: Column, tp: Column, fp: Column) -> dict[str, Column]:
    return {"threshold": score * series.sign(settings) + 0.0, **figures.point_figures(tp, fp)}


def _origin_score() -> Column:
    """No threshold flags nothing when some score is infinite."""
    return F.when(F.col("highest") < math.inf, math.inf)


def _type_of(column: str) -> str:
    return _NOT_DOUBLE.get(column, "double")
