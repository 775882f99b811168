"""Small extracts of a result. However many groups it has, what reaches the driver is capped."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.formulas import OPS
from spark_roc._engines.publishing import model_position, position_in, score_position, with_group_keys
from spark_roc._engines.sql.holding import LOSSLESS_JSON
from spark_roc._metrics.curve import cell
from spark_roc._model.keys import group_keys
from spark_roc._model.schema import COLUMNS, own_keys
from spark_roc._model.settings import Settings
from spark_roc._results.result import Result, curve_name

MOST_CURVES = 8
_DRAWN_CELLS = 1500


@dataclass(frozen=True)
class Curve:
    summary: dict[str, Any]  # with `name`
    points: pd.DataFrame  # in the order of the sweep


def named_table(result: Result, name: str) -> DataFrame:
    """A result table with its group columns under internal names, `name`, and `curve_id`, which is unique."""
    settings = result.settings
    table = with_group_keys(result.table(name), settings)
    identity = F.to_json(F.struct(*group_keys(settings), *own_keys(name, settings)), LOSSLESS_JSON)
    return table.select("*", curve_name(settings), identity.alias("curve_id"))


def in_reading_order(settings: Settings, table: str = "summary") -> list[Column]:
    position = model_position(settings) if table == "averages" else score_position(settings)
    own = {"bands": [F.col("band")], "averages": [position_in("average", settings.average)]}
    return [F.desc("is_overall"), *map(F.col, group_keys(settings)), position.cast("bigint"), *own.get(table, ())]


def largest_first(settings: Settings) -> list[Column]:
    return [F.desc("is_overall"), F.desc("rows"), *in_reading_order(settings)]


def records(table: DataFrame, settings: Settings) -> list[dict[str, Any]]:
    """The rows of a table that is already limited. Group values stay in Spark; `name` stands for them."""
    return [row.asDict() for row in table.drop(*group_keys(settings)).collect()]


def main_summaries(result: Result) -> list[dict[str, Any]]:
    """The overall rows, then those of the largest groups; undefined ones last."""
    order = [F.col("auc").isNull(), *largest_first(result.settings)]
    return records(named_table(result, "summary").orderBy(*order).limit(MOST_CURVES), result.settings)


def curves_of(result: Result, chosen: list[dict[str, Any]]) -> list[Curve]:
    points = named_table(result, "curve").where(F.col("curve_id").isin([row["curve_id"] for row in chosen]))
    # A whole curve may have billions of points. The first and last of each cell draw the same line.
    point = F.struct("tp", "fp", *(name for name in COLUMNS["curve"] if name not in ("tp", "fp")))
    cells = points.groupBy("curve_id", cell(OPS, F.col("tpr"), F.col("fpr"), _DRAWN_CELLS))
    ends = cells.agg(F.array_distinct(F.array(F.min(point), F.max(point))).alias("ends"))
    drawn = ends.select("curve_id", F.inline("ends"))
    frame = pd.DataFrame(drawn.collect(), columns=drawn.columns).astype(dict.fromkeys(drawn.columns[1:], float))
    by_curve = dict(iter(frame.sort_values(["tp", "fp"]).groupby("curve_id")))
    return [Curve(row, by_curve[row["curve_id"]]) for row in chosen if row["curve_id"] in by_curve]


def defined_curves(result: Result) -> int:
    return result.tables["summary"].where(F.col("auc").isNotNull()).count()


@dataclass(frozen=True)
class Ranking:
    """The groups worth a look: the largest and the weakest, from the highest AUC down."""

    shown: list[dict[str, Any]]
    left_out: int
    undefined: int


def ranking(result: Result, each: int) -> Ranking:
    settings = result.settings
    groups = named_table(result, "summary").where(~F.col("is_overall"))
    defined = groups.where(F.col("auc").isNotNull())
    total, with_auc = groups.agg(F.count(F.lit(1)), F.count("auc")).collect()[0]
    largest = defined.orderBy(*largest_first(settings)).limit(each if with_auc > 2 * each else 2 * each)
    # By the top of the interval, or the list would hold only tiny groups that were unlucky.
    weakest = defined.orderBy(F.asc_nulls_last("auc_ci_high"), "auc", *largest_first(settings)).limit(each)
    shown = {row["curve_id"]: row for table in (largest, weakest) for row in records(table, settings)}
    return Ranking(sorted(shown.values(), key=lambda row: -row["auc"]), with_auc - len(shown), total - with_auc)


def rows_of(result: Result, name: str, summaries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows of table `name` that belong to these rows of the summary, in their order."""
    if name not in result.tables:
        return []
    order = {row["curve_id"]: position for position, row in enumerate(summaries)}
    own = named_table(result, name).where(F.col("curve_id").isin(list(order)))
    return sorted(records(own, result.settings), key=lambda row: order[row["curve_id"]])
