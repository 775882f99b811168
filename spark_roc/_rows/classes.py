"""Several classes: a flag and a score for each."""

from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._model import marks
from spark_roc._model.errors import SparkRocError
from spark_roc._model.keys import CLASS_POSITION, class_flags
from spark_roc._model.limits import within_limit
from spark_roc._model.settings import Settings
from spark_roc._rows import labels, scores
from spark_roc._rows.class_order import check_class_order
from spark_roc._rows.columns import Columns, Found


def with_score_layout(df: DataFrame, settings: Settings) -> Settings:
    """Only the columns' types say whether they are one model or a vector each, and which are float32."""
    columns = Columns(df)
    found = [columns.find(name, "score") for name in settings.score]
    settings = replace(settings, float32_scores=tuple(score.name for score in found if scores.is_float32(score)))
    if not settings.classes:
        return settings
    if len(found) == len(settings.classes) and settings.baseline is None and not any(map(scores.is_vector, found)):
        if "micro" in settings.average and 0 < len(settings.lower_is_positive) < len(found):
            raise SparkRocError(
                'The average "micro" ranks all scores together, so lower_is_positive must hold for all or for none.'
            )
        check_class_order(settings.score, settings.classes)
        return replace(settings, has_column_per_class=True)
    for score in found:
        scores.refuse_labelled_scores(score, settings)
        if not scores.may_be_vector(score):
            others = "" if settings.baseline is not None else f", unless there are {len(settings.classes)} such columns"
            raise score.refuse("score", f"vectors or arrays with an element for each class{others}")
    within_limit("scores, counting one for each class", settings.target_count)
    return settings


class ClassColumns:
    """What every class needs is worked out once, in `frame`."""

    def __init__(self, columns: Columns, settings: Settings) -> None:
        self._settings, self._label = settings, columns.find(settings.label, "label")
        self._scores = {name: columns.find(name, "score") for name in settings.score}
        shared, self._elements = {CLASS_POSITION: self._positions()}, {}
        for model, name in () if settings.has_column_per_class else settings.models.items():
            vector, self._elements[name] = scores.as_array(self._scores[name])
            shared[f"vector{model}"] = vector
        self.frame = columns.frame.withColumns(shared)

    def label_columns(self) -> dict[str, Column]:
        """Every known label is marked as positive, so that `pos` is the row's weight."""
        own, flags = F.col(CLASS_POSITION), class_flags(self._settings)
        is_many = isinstance(self._label.type, T.ArrayType)
        is_known = F.forall(own, lambda each: each.isNotNull()) if is_many else own.isNotNull()
        is_of = ((F.array_contains(own, at) if is_many else own == at).eqNullSafe(True) for at in range(len(flags)))
        mark = F.when(is_known, marks.ONE)
        columns = {"label": self._label.column, "label_mark": self._mark_flags(mark) if is_many else mark}
        columns[CLASS_POSITION] = own
        return columns | dict(zip(flags, is_of, strict=True))

    def score(self, position: int) -> scores.Score:
        target = self._settings.target(position)
        if self._settings.has_column_per_class:
            return scores.read_number(self._scores[target.column])
        vector = F.col(f"vector{target.model}")
        element = F.when(F.size(vector) == len(self._settings.classes), F.get(vector, target.class_position))
        return scores.read_number(Found(target.column, element, self._elements[target.column]))

    def _mark_flags(self, otherwise: Column) -> Column:
        label = self._label.column
        is_flag = F.forall(label, lambda each: labels.as_word(each).rlike(r"^([01](\.0*)?|true|false)$"))
        kind = F.when(F.size(F.array_distinct(label)) < F.size(label), marks.ARE_FLAGS).otherwise(marks.MAY_BE_FLAGS)
        return F.when((F.size(label) == len(self._settings.classes)) & is_flag, kind).otherwise(otherwise)

    def _positions(self) -> Column:
        label, classes = self._label, self._settings.classes
        if not isinstance(label.type, T.ArrayType):
            return labels.class_position(label, classes)
        if "ovo" in self._settings.average:
            raise SparkRocError('The average "ovo" needs one class for each row, not an array. Use another.')
        kind = label.type.elementType
        return F.transform(label.column, lambda each: labels.class_position(Found(label.name, each, kind), classes))
