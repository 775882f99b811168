"""Tables under the engines' keys, and under the public ones."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._metrics.sweep import Terms
from spark_roc._model.keys import curve_keys, group_keys, leading_keys
from spark_roc._model.schema import COLUMNS, TYPES, group_names, in_stored_order, leading_names, own_keys, public_names
from spark_roc._model.settings import Settings


class Draft(NamedTuple):
    rows: DataFrame  # the curve keys, `order`, which orders the rows of one curve, and the table's own columns
    is_collected: bool

    @classmethod
    def of(cls, name: str, table: DataFrame, columns: Terms, settings: Settings, is_collected: bool) -> "Draft":
        own = in_stored_order(name, {column: value for column, value in columns.items() if column != "order"})
        values = [F.lit(value).cast(TYPES[column]).alias(column) for column, value in own.items()]
        order = F.lit(columns.get("order", 0)).alias("order")
        return cls(table.select(*curve_keys(settings), order, *values), is_collected)


def published(name: str, draft: Draft, settings: Settings) -> DataFrame:
    table, groups, public = draft.rows, group_keys(settings), public_names(settings)
    # A collected table is one partition, so this orders it fully. A larger one is not worth a sort.
    if draft.is_collected and name != "buckets":
        table = table.sortWithinPartitions(F.desc("is_overall"), *groups, "score_position", "order")
    targets, models = settings.targets, settings.models
    names = [models[each.model] if name == "averages" else each.column for each in targets]
    made = {"score_column": by_score(names)}
    if settings.classes:
        made["class"] = by_score([settings.classes[each.class_position] for each in targets])
    own = (*own_keys(name, settings), *COLUMNS[name])
    return table.select(
        *(F.col(key).alias(group) for key, group in zip(groups, group_names(settings), strict=True)),
        *(
            each if public[each] == each and each not in made else made.get(each, F.col(each)).alias(public[each])
            for each in own
        ),
    )


def with_internal_names(table: DataFrame, settings: Settings) -> DataFrame:
    """A result's table with its columns under their internal names again."""
    keys, internal = leading_keys(settings), {public: own for own, public in public_names(settings).items()}
    return table.toDF(*keys, *(internal[name] for name in table.columns[len(keys) :]))


def with_public_names(name: str, table: DataFrame, settings: Settings) -> DataFrame:
    public = public_names(settings)
    return table.toDF(*leading_names(settings), *(public[own] for own in (*own_keys(name, settings), *COLUMNS[name])))


def score_position(settings: Settings) -> Column:
    """Of a row of a published table, under the internal names."""
    if not settings.classes:
        return position_in("score_column", settings.score)
    return model_position(settings) + position_in("class", settings.classes)


def model_position(settings: Settings) -> Column:
    if settings.has_column_per_class:
        return F.lit(0)
    return position_in("score_column", settings.score) * settings.targets_per_model


def by_score(values: Sequence[str | float]) -> Column:
    """From a value for each target."""
    return F.get(F.array(*map(F.lit, values)), F.col("score_position"))


def position_in(column: str, texts: Sequence[str]) -> Column:
    return F.create_map(*(F.lit(part) for at, text in enumerate(texts) for part in (text, at)))[F.col(column)]
