"""From the user's columns to one fixed schema. Nothing after this stage sees a user's name.

An observation is a curve's keys, `score` (null in an invalid row), the weights `pos` and `neg`, and `marks`.
"""

import math
from dataclasses import dataclass
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._errors import SparkRocError
from spark_roc._settings import Settings
from spark_roc._stages import labels, scores, series
from spark_roc._stages.columns import Columns, as_number


@dataclass(frozen=True)
class ParsedRows:
    """The input under internal names, one row for each of its rows."""

    frame: DataFrame
    settings: Settings
    row_faults: dict[str, Column]  # by cause; any of them spoils the row for every score
    pos: Column
    neg: Column

    @property
    def faults(self) -> dict[str, Column]:
        return self.row_faults | {
            f"the score {name!r} is null, NaN or not a number": F.col(f"score{position}").isNull()
            for position, name in enumerate(self.settings.score)
        }

    def observations(self, *carried: str) -> DataFrame:
        """One observation for each row and series."""
        entries = [
            [F.lit(position).alias("series"), self._score(position).alias("score"), self._marks(position)]
            for position in range(len(self.settings.score))
        ]
        common: list[Column | str] = [
            *series.group_keys(self.settings),
            *carried,
            self.pos.alias("pos"),
            self.neg.alias("neg"),
        ]
        if len(entries) == 1:
            return self._with_overall(self.frame.select(*common, *entries[0]))
        return self._with_overall(self.frame.select(*common, F.inline(F.array(*map(F.struct, entries)))))

    def pairs(self, challenger: int) -> DataFrame:
        """Observations of the baseline that carry a challenger's score."""
        paired = self.frame.select(
            *series.group_keys(self.settings),
            F.lit(0).alias("series"),
            self._score(0).alias("score"),
            self._score(challenger).alias("challenger_score"),
            self.pos.alias("pos"),
            self.neg.alias("neg"),
        )
        return self._with_overall(paired).where(has_weight(self.settings.weighted))

    def _score(self, position: int) -> Column:
        # A comparison is paired, so it keeps only the rows that are valid for every score.
        faults = self.row_faults if self.settings.baseline is None else self.faults
        # Adding 0.0 turns -0.0 into 0.0.
        score = F.col(f"score{position}") * series.signs(self.settings)[position] + 0.0
        return F.when(~reduce(or_, faults.values()), score)

    def _marks(self, position: int) -> Column:
        return F.coalesce("label_mark", F.lit(0)).bitwiseOR(F.col(f"length_mark{position}")).alias("marks")

    def _with_overall(self, observations: DataFrame) -> DataFrame:
        if not self.settings.overall:
            return observations
        pooled = F.col("pooled")
        doubled = observations.withColumn("pooled", F.explode(F.array(F.lit(False), F.lit(True))))
        groups = {key: F.when(~pooled, F.col(key)) for key in series.group_keys(self.settings)}
        shifted = F.col("series") + pooled.cast("int") * len(self.settings.score)
        return doubled.withColumns(groups | {"series": shifted}).drop("pooled")


def has_weight(weighted: bool) -> Column:
    """True for the observations that make a threshold."""
    is_valid = F.col("score").isNotNull()
    return is_valid & (F.col("pos") + F.col("neg") > 0) if weighted else is_valid


def parse_rows(df: DataFrame, settings: Settings) -> ParsedRows:
    columns = Columns(df)
    selected = _group_columns(columns, settings) | _score_columns(columns, settings) | _class_columns(columns, settings)
    frame = columns.frame.select(*(column.alias(name) for name, column in selected.items()))

    weight, count = F.col("weight"), F.col("label")
    unfit_weight = weight.isNull() | (weight < 0) | (weight == math.inf)
    if settings.trials is not None:
        faults = {
            f"the count {settings.label!r} is null, NaN or not a number": count.isNull(),
            f"the trials {settings.trials!r} are null, NaN, infinite or negative": unfit_weight,
            "the count lies outside 0 to trials": (count < 0) | (count > weight),
        }
        return ParsedRows(frame, settings, faults, pos=count, neg=weight - count)

    faults = {f"the label {settings.label!r} is null, NaN or blank": F.col("label_mark").isNull()}
    if settings.weight is None:
        weight = F.lit(1.0)
    else:
        faults[f"the weight {settings.weight!r} is null, NaN, infinite or negative"] = unfit_weight
    positive = labels.is_positive(F.col("label_mark"))
    pos, neg = F.when(positive, weight).otherwise(0.0), F.when(positive, 0.0).otherwise(weight)
    return ParsedRows(frame, settings, faults, pos, neg)


def _group_columns(columns: Columns, settings: Settings) -> dict[str, Column]:
    names = zip(series.group_keys(settings), settings.group_by, strict=True)
    selected = {key: columns.find_group(name, "group") for key, name in names}
    if settings.within is not None:
        selected["member"] = columns.find_group(settings.within, "within")
    return selected


def _score_columns(columns: Columns, settings: Settings) -> dict[str, Column]:
    found = [columns.find(name, "score") for name in settings.score]
    if settings.score_index is not None and not any(map(scores.is_vector, found)):
        raise SparkRocError("score_index picks an element of a vector or array, and no score column is one: omit it.")
    selected = {}
    for position, score in enumerate(found):
        selected[f"score{position}"], selected[f"length_mark{position}"] = scores.read_score(score, settings)
    return selected


def _class_columns(columns: Columns, settings: Settings) -> dict[str, Column]:
    label = columns.find(settings.label, "label")
    if settings.trials is not None:
        trials = as_number(columns.find(settings.trials, "trials"), "trials")
        return {"label": as_number(label, "label"), "label_mark": F.lit(0), "weight": trials}
    selected = {"label": label.column, "label_mark": labels.mark(label, settings.positive)}
    if settings.weight is not None:
        selected["weight"] = as_number(columns.find(settings.weight, "weight"), "weight")
    return selected
