"""Judging the input from its totals. Only when something is wrong is the input read again, to say what."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_roc._model import marks
from spark_roc._model.errors import INPUT_CHANGED, InvalidRowsError, NoRowsError, NotBinaryError, SparkRocError
from spark_roc._model.texts import LONGEST_VALUE, described, listed
from spark_roc._rows import labels
from spark_roc._rows.observations import ParsedRows

# The variance multiplies four weights, which must stay within a double.
_SMALLEST_WEIGHT, _LARGEST_WEIGHT = 1e-60, 1e60
_LABELS_SHOWN = 20


def validate(rows: ParsedRows, totals: Sequence[Mapping[str, Any]]) -> None:
    """`totals` has the TOTALS of each target."""
    if not any(total.get("rows") or total.get("rows_dropped") for total in totals):
        raise NoRowsError("The input has no rows.", "Check its path, and any filter on it.")
    name, positive = rows.settings.label, rows.settings.positive
    if positive is not None and not totals[0]["marks"] & marks.CHOSEN and len(values := _label_values(rows)) > 1:
        raise SparkRocError(
            f"positive={positive!r} matches no value of the label {name!r}. "
            f"Give one of its values: {listed(values, _LABELS_SHOWN)}."
        )
    validate_so_far(rows, totals)
    for (name, *_), total in zip(rows.settings.targets, totals, strict=True):
        if total["rows"] == 0:
            raise InvalidRowsError(f"The input has no valid row for the score {name!r}: {_count_faults(rows)}.")
        if total["heaviest"] > _LARGEST_WEIGHT or total["lightest"] < _SMALLEST_WEIGHT:
            raise SparkRocError(
                f"A class's total weight lies outside {_SMALLEST_WEIGHT:g} to {_LARGEST_WEIGHT:g}, where products of "
                "weights overflow or vanish. Scale all weights by one factor; the AUC does not change."
            )


def validate_so_far(rows: ParsedRows, totals: Sequence[Mapping[str, Any]]) -> None:
    """Refuse what no further row could put right."""
    settings = rows.settings
    if settings.positive is None and not marks.is_known_coding(totals[0]["marks"]):
        values = _label_values(rows)
        counts = ", ".join(f"{described(value)} in {_rows(count)}" for value, count in values.items())
        raise NotBinaryError(
            f"The label {settings.label!r} has the values {listed(values, _LABELS_SHOWN)}, which are not 0/1, -1/1, "
            f"true/false, yes/no, Y/N or T/F: {counts}.",
            "If one is stray, such as a row of totals, remove its rows. Otherwise say which one is positive with "
            "positive=VALUE (--positive VALUE); every other value is then negative. For a model with a score for each "
            "value, list them in `classes`.",
        )
    for (name, *_), total in zip(settings.targets, totals, strict=True):
        if not marks.lengths_fit(total["marks"]):
            raise _unfit_lengths(name, settings.score_index)
        if total["rows"] and total["rows_dropped"] and settings.invalid == "error":
            raise InvalidRowsError(
                f"The input has invalid rows: {_count_faults(rows)}.",
                'Mend them, or leave them out with invalid="drop" (--invalid drop), which counts them in rows_dropped.',
            )


def _label_values(rows: ParsedRows) -> dict[str, int]:
    """The first few, and the rows of each."""
    present = rows.as_read.where(F.col("label_mark").isNotNull()).groupBy(labels.as_word(F.col("label")))
    spellings = present.agg(F.min(_example(F.col("label"))).alias("text"), F.count(F.lit(1)).alias("rows"))
    return {row.text: row.rows for row in spellings.orderBy("text").limit(_LABELS_SHOWN + 1).collect()}


def _count_faults(rows: ParsedRows) -> str:
    faults = rows.faults.values()
    examples = (F.max(F.when(fault.is_found, _example(fault.value))) for fault in faults)
    found = rows.as_read.agg(*(F.count_if(fault.is_found) for fault in faults), *examples).collect()[0]
    if not any(found):
        raise SparkRocError(INPUT_CHANGED)
    return "; ".join(
        f"in {_rows(count)} {cause}" + ("" if example is None else f", such as {described(example)}")
        for cause, count, example in zip(rows.faults, found, found[len(faults) :], strict=False)
        if count
    )


def _example(value: Column) -> Column:
    return F.substring(value.cast("string"), 1, LONGEST_VALUE)


def _rows(count: int) -> str:
    return f"{count:,} {'row' if count == 1 else 'rows'}"


def _unfit_lengths(name: str, index: int | None) -> SparkRocError:
    if index is not None:
        return SparkRocError(
            f"The score {name!r} has vectors with no element {index}. Lower score_index: it counts from 0."
        )
    return NotBinaryError(
        f"The score {name!r} holds vectors, and it is not clear which element scores the positive class.",
        "Say which with score_index=N (--score-index N). It can be left out only if all have length 1, or length 2 "
        "and `positive` is not given. To take each element's class against the rest, give `classes`.",
    )
