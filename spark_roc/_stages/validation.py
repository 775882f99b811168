"""Judging the input from its census. Only when something is wrong is the input read again, to say what."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_roc._errors import INPUT_CHANGED, InvalidRowsError, SparkRocError, listed
from spark_roc._stages import labels, scores
from spark_roc._stages.observations import ParsedRows

# The variance multiplies four weights, which must stay within a double.
_SMALLEST_WEIGHT, _LARGEST_WEIGHT = 1e-60, 1e60
_LABELS_SHOWN = 20


@dataclass(frozen=True)
class SeriesTotals:
    series: int
    curves: int
    rows: int
    rows_dropped: int
    most_rows: int  # of one curve
    marks: int
    lightest: float | None  # of a class in one curve
    heaviest: float


def series_totals(census: DataFrame) -> list[SeriesTotals]:
    weights = [F.when(F.col(side) > 0, F.col(side)) for side in ("pos", "neg")]
    totals = census.groupBy("series").agg(
        F.count(F.lit(1)).alias("curves"),
        F.sum("rows").alias("rows"),
        F.sum("rows_dropped").alias("rows_dropped"),
        F.max("rows").alias("most_rows"),
        F.bit_or("marks").alias("marks"),
        F.min(F.least(*weights)).alias("lightest"),
        F.max(F.greatest("pos", "neg")).alias("heaviest"),
    )
    return sorted((SeriesTotals(**row.asDict()) for row in totals.collect()), key=lambda total: total.series)


def one_curve_totals(series: int, tallies: list[Row]) -> SeriesTotals:
    """Without groups the tallies are on the driver already, which spares a query."""
    rows, dropped, *weights = (sum(row[name] for row in tallies) for name in ("rows", "rows_dropped", "pos", "neg"))
    marks = reduce(or_, (row["marks"] for row in tallies))
    return SeriesTotals(series, 1, rows, dropped, rows, marks, min(filter(None, weights), default=None), max(weights))


def validate(rows: ParsedRows, totals: list[SeriesTotals]) -> None:
    if not totals:
        raise SparkRocError("The input has no rows. Check its path, and any filter on it.")
    _check_labels(rows, totals[0].marks)
    for name, total in zip(rows.settings.score, totals, strict=False):
        if not scores.lengths_fit(total.marks):
            raise _unfit_lengths(name, rows.settings.score_index)
        if total.rows == 0:
            raise InvalidRowsError(f"The input has no valid row for the score {name!r}: {_count_faults(rows)}.")
        if total.rows_dropped and rows.settings.invalid == "error":
            raise InvalidRowsError(
                f"The input has invalid rows: {_count_faults(rows)}. Mend them, or leave them out with "
                'invalid="drop" (--invalid drop), which counts them in rows_dropped.'
            )
        if total.heaviest > _LARGEST_WEIGHT or (total.lightest or 1.0) < _SMALLEST_WEIGHT:
            raise SparkRocError(
                f"A class's total weight lies outside {_SMALLEST_WEIGHT:g} to {_LARGEST_WEIGHT:g}, where products of "
                "weights overflow or vanish. Scale all weights by one factor; the AUC does not change."
            )


def _check_labels(rows: ParsedRows, seen: int) -> None:
    name, positive = rows.settings.label, rows.settings.positive
    if positive is None and not labels.is_known_coding(seen):
        raise SparkRocError(
            f"The label {name!r} has the values {listed(_label_values(rows), _LABELS_SHOWN)}, which are not 0/1, "
            "-1/1, true/false or yes/no. Say which one is positive with positive=VALUE (--positive VALUE); "
            "every other value is then negative."
        )
    if positive is not None and not seen & labels.CHOSEN and len(values := _label_values(rows)) > 1:
        raise SparkRocError(
            f"positive={positive!r} matches no value of the label {name!r}. "
            f"Give one of its values: {listed(values, _LABELS_SHOWN)}."
        )


def _label_values(rows: ParsedRows) -> list[str]:
    present = rows.frame.where(F.col("label_mark").isNotNull())
    spellings = present.groupBy(labels.as_word(F.col("label"))).agg(F.min(F.col("label").cast("string")).alias("text"))
    return [row.text for row in spellings.orderBy("text").limit(_LABELS_SHOWN + 1).collect()]


def _count_faults(rows: ParsedRows) -> str:
    counts = rows.frame.agg(*map(F.count_if, rows.faults.values())).collect()[0]
    if not any(counts):
        raise SparkRocError(INPUT_CHANGED)
    return "; ".join(
        f"in {count:,} {'row' if count == 1 else 'rows'} {cause}"
        for cause, count in zip(rows.faults, counts, strict=True)
        if count
    )


def _unfit_lengths(name: str, index: int | None) -> SparkRocError:
    if index is not None:
        return SparkRocError(
            f"The score {name!r} has vectors with no element {index}. Lower score_index: it counts from 0."
        )
    return SparkRocError(
        f"The score {name!r} holds vectors, so say which element scores the positive class with score_index=N "
        "(--score-index N). It can be left out only if all have length 1, or length 2 and `positive` is not given."
    )
