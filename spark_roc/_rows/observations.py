"""From the user's columns to fixed names. Nothing after this sees a name of the user's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._model.errors import SparkRocError
from spark_roc._model.keys import MEMBER, group_keys
from spark_roc._model.marks import is_positive
from spark_roc._model.settings import Settings
from spark_roc._model.weights import class_weights, is_fit_count, is_fit_weight
from spark_roc._rows import labels, scores
from spark_roc._rows.columns import Columns, Found, as_number


class Fault(NamedTuple):
    """Of the columns of `as_read`."""

    is_found: Column
    value: Column  # as the user wrote it


@dataclass(frozen=True)
class ParsedRows:
    settings: Settings
    # One row for each input row: the keys, `label_mark`, `pos`, `neg`, and for the score in position N `scoreN` and,
    # if its type has one, `score_markN`. A score is higher for positives, and null where the row is invalid for it.
    observations: DataFrame
    score_marks: list[str]  # the names of those that there are
    as_read: DataFrame  # with the user's own values too, for error messages
    faults: dict[str, Fault]  # by cause
    used_columns: Callable[[], DataFrame]  # as they are, named `label`, `weight`, `scoreN`, and as the keys


def parse_rows(df: DataFrame, settings: Settings) -> ParsedRows:
    columns = Columns(df)
    keys = _group_columns(columns, settings)
    selected = keys | _score_columns(columns, settings) | _class_columns(columns, settings)
    as_read = columns.frame.select(*(column.alias(name) for name, column in selected.items()))
    row_faults, pos, neg = _classes(settings)
    faults = row_faults | {
        f"the score {name!r} is null, NaN or not a number": _fault(f"score{position}")
        for position, name in enumerate(settings.score)
    }
    # A comparison is paired, so it keeps only the rows that are valid for every score.
    is_spoilt = reduce(or_, (each.is_found for each in (row_faults if settings.baseline is None else faults).values()))
    marks = [name for name in selected if name.startswith("score_mark")]
    observations = as_read.withColumn("is_valid", ~is_spoilt).select(
        *keys,
        F.coalesce("label_mark", F.lit(0)).cast("short").alias("label_mark"),
        *marks,
        pos.alias("pos"),
        neg.alias("neg"),
        # Adding 0.0 turns -0.0 into 0.0.
        *(
            F.when(F.col("is_valid"), F.col(f"score{position}") * sign + 0.0).alias(f"score{position}")
            for position, sign in enumerate(settings.signs)
        ),
    )
    return ParsedRows(settings, observations, marks, as_read, faults, partial(_used_columns, columns, settings))


def _used_columns(columns: Columns, settings: Settings) -> DataFrame:
    names = {"label": settings.label, "weight": settings.weight if settings.trials is None else settings.trials}
    names |= {f"score{position}": name for position, name in enumerate(settings.score)}
    names |= dict(zip(group_keys(settings), settings.group_by, strict=True)) | {MEMBER: settings.within}
    found = (columns.find(name, role).column.alias(role) for role, name in names.items() if name is not None)
    return columns.frame.select(*found)


def _fault(name: str, is_found: Column | None = None) -> Fault:
    """By default, that the value could not be read."""
    return Fault(F.col(name).isNull() if is_found is None else is_found, F.col(f"given_{name}"))


def _classes(settings: Settings) -> tuple[dict[str, Fault], Column, Column]:
    """The faults that spoil a row for every score, and its weight as a positive and as a negative."""
    weight, count = F.col("weight"), F.col("count")
    unfit_weight = _fault("weight", weight.isNull() | ~is_fit_weight(weight))
    if settings.trials is not None:
        faults = {
            f"the count {settings.label!r} is null, NaN or not a number": _fault("count"),
            f"the trials {settings.trials!r} are null, NaN, infinite or negative": unfit_weight,
            "the count lies outside 0 to trials": _fault("count", ~is_fit_count(count, weight)),
        }
        return faults, *class_weights(_where, count, weight, settings)

    faults = {
        f"the label {settings.label!r} is null, NaN or blank": Fault(F.col("label_mark").isNull(), F.col("label"))
    }
    if settings.weight is None:
        weight = F.lit(1.0)
    else:
        faults[f"the weight {settings.weight!r} is null, NaN, infinite or negative"] = unfit_weight
    return faults, *class_weights(_where, is_positive(F.col("label_mark")), weight, settings)


def _where(condition: Column, then: Column | float, otherwise: Column | float) -> Column:
    return F.when(condition, then).otherwise(otherwise)


def _group_columns(columns: Columns, settings: Settings) -> dict[str, Column]:
    names = zip(group_keys(settings), settings.group_by, strict=True)
    selected = {key: columns.find_group(name, "group") for key, name in names}
    if settings.within is not None:
        selected[MEMBER] = columns.find_group(settings.within, "within")
    return selected


def _score_columns(columns: Columns, settings: Settings) -> dict[str, Column]:
    found = [columns.find(name, "score") for name in settings.score]
    if settings.score_index is not None and not any(map(scores.may_be_vector, found)):
        raise SparkRocError("score_index picks an element of a vector or array, and no score column is one: omit it.")
    selected: dict[str, Column] = {}
    for position, score in enumerate(found):
        number, mark = scores.read_score(score, settings)
        selected |= {f"score{position}": number, f"given_score{position}": score.column}
        if mark is not None:
            selected[f"score_mark{position}"] = mark
    return selected


def _class_columns(columns: Columns, settings: Settings) -> dict[str, Column]:
    label = columns.find(settings.label, "label")
    if settings.trials is not None:
        trials = _numbers("weight", columns.find(settings.trials, "trials"), "trials")
        return _numbers("count", label, "label") | trials | {"label_mark": F.lit(0)}
    selected = {"label": label.column, "label_mark": labels.mark(label, settings.positive)}
    if settings.weight is not None:
        selected |= _numbers("weight", columns.find(settings.weight, "weight"), "weight")
    return selected


def _numbers(name: str, found: Found, role: str) -> dict[str, Column]:
    return {name: as_number(found, role), f"given_{name}": found.column}
