"""Small extracts of a result. However many groups it has, what reaches the driver is capped."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.formulas import OPS
from spark_roc._engines.publishing import model_position, position_in, score_position, with_internal_names
from spark_roc._engines.sql.holding import LOSSLESS_JSON
from spark_roc._metrics.curve import cell
from spark_roc._model.keys import leading_keys
from spark_roc._model.schema import COLUMNS, own_keys
from spark_roc._model.settings import Settings
from spark_roc._model.texts import shortened
from spark_roc._results.result import Result, curve_name

Row: TypeAlias = dict[str, Any]

MOST_CURVES = 8
_DRAWN_CELLS = 1500


@dataclass(frozen=True)
class Curve:
    summary: Row  # with `name`
    points: pd.DataFrame  # in the order of the sweep


def named_table(result: Result, name: str) -> DataFrame:
    """A result table with its keys under internal names, `name`, and `curve_id`, which is unique."""
    settings = result.settings
    table = with_internal_names(result.table(name), settings)
    identity = identity_of([*leading_keys(settings), *own_keys(name, settings)])
    return table.select("*", curve_name(settings, table=name), identity.alias("curve_id"))


def identity_of(keys: list[str]) -> Column:
    return F.sha2(F.to_json(F.struct(*keys), LOSSLESS_JSON), 256) if keys else F.lit("")


def is_among(curve_ids: Iterable[str]) -> Column:
    # As one expression, since each literal is a call to the JVM. The ids are hexadecimal.
    return F.expr(f"curve_id IN ({', '.join(map(repr, ['', *curve_ids]))})")


def in_reading_order(settings: Settings, table: str = "summary") -> list[Column]:
    position = model_position(settings) if table == "averages" else score_position(settings)
    own = {"bands": [F.col("band")], "averages": [position_in("average", settings.average)]}
    keys = map(F.col, leading_keys(settings))
    return [F.desc("is_overall"), *keys, F.asc_nulls_last(position.cast("bigint")), *own.get(table, ())]


def largest_first(settings: Settings) -> list[Column]:
    return [F.desc("is_overall"), F.desc("rows"), *in_reading_order(settings)]


def records(table: DataFrame, settings: Settings) -> list[Row]:
    """The rows of a table that is already limited. Keys stay in Spark; `name` stands for them."""
    rows = [row.asDict() for row in table.drop(*leading_keys(settings)).collect()]
    return [row | {"name": shortened(row["name"])} for row in rows]


def main_summaries(result: Result) -> list[Row]:
    """The overall rows, then those of the largest groups; undefined ones last."""
    order = [F.col("auc").isNull(), *largest_first(result.settings)]
    return records(named_table(result, "summary").orderBy(*order).limit(MOST_CURVES), result.settings)


def curves_of(result: Result, chosen: list[Row]) -> list[Curve]:
    points = points_of(result, {_DRAWN_CELLS: [row["curve_id"] for row in chosen]})
    return [Curve(row, points[row["curve_id"]]) for row in chosen if row["curve_id"] in points]


def points_of(result: Result, by_cells: Mapping[int, list[str]]) -> dict[str, pd.DataFrame]:
    """A whole curve may have billions of points. The first and last of each cell draw the same line."""
    cells = (F.when(is_among(ids), cell(OPS, F.col("tpr"), F.col("fpr"), most)) for most, ids in by_cells.items())
    points = named_table(result, "curve").withColumn("cell", F.coalesce(*cells)).where(F.col("cell").isNotNull())
    point = F.struct("tp", "fp", *(name for name in COLUMNS["curve"] if name not in ("tp", "fp")))
    ends = points.groupBy("curve_id", "cell").agg(F.array_distinct(F.array(F.min(point), F.max(point))).alias("ends"))
    drawn = ends.select("curve_id", F.inline("ends"))
    frame = pd.DataFrame(drawn.collect(), columns=drawn.columns).astype(dict.fromkeys(drawn.columns[1:], float))
    return {str(curve_id): own for curve_id, own in frame.sort_values(["tp", "fp"]).groupby("curve_id")}


def rows_of(result: Result, name: str, curve_ids: Iterable[str], kept: Column | None = None) -> dict[str, list[Row]]:
    """The rows of a table, for each of these curves that has any."""
    found: dict[str, list[Row]] = {}
    if name in result.tables:
        own = named_table(result, name).where(is_among(curve_ids))
        rows = records(own if kept is None else own.where(kept), result.settings)
        for row in sorted(rows, key=lambda row: row.get("band", 0)):
            found.setdefault(row["curve_id"], []).append(row)
    return found
