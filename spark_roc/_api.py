"""The public functions. Each hands its arguments, as `locals()`, to Settings, which checks them."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias

from pyspark.sql import DataFrame, SparkSession

from spark_roc._errors import SparkRocError
from spark_roc._evaluation import Evaluation
from spark_roc._io.loading import read_result
from spark_roc._io.paths import ScratchFolder
from spark_roc._running import evaluate_rows, merge_results
from spark_roc._settings import Settings

Names: TypeAlias = str | Sequence[str]
Folder: TypeAlias = str | PathLike[str]
Points: TypeAlias = int | Literal["all"]
Invalid: TypeAlias = Literal["error", "drop"]
WeightKind: TypeAlias = Literal["sampling", "frequency"]
Method: TypeAlias = Literal["exact", "bucket"]
Engine: TypeAlias = Literal["auto", "sql", "arrow"]


def evaluate(
    df: DataFrame,
    *,
    label: str = "label",
    score: Names = "score",
    positive: str | float | bool | None = None,
    score_index: int | None = None,
    lower_is_positive: Names = (),
    invalid: Invalid = "error",
    weight: str | None = None,
    weight_kind: WeightKind | None = None,
    trials: str | None = None,
    group_by: Names = (),
    overall: bool = False,
    within: str | None = None,
    method: Method = "exact",
    points: Points = 1000,
    confidence: float = 0.95,
    max_fpr: float | None = None,
    at: Names = (),
    engine: Engine = "auto",
    scratch: Folder | None = None,
) -> Evaluation:
    """Compute the ROC curve, the AUC and their statistics, for each score column and group.

    Args:
        df: The scored rows. They are read more than once, and must not change meanwhile.
        label: Booleans, 0/1, -1/1, true/false or yes/no; any other coding with `positive`.
        score: One column or several, of numbers, numbers as text, arrays or ML vectors.
        positive: The label value of the positive class. Every other value is then negative.
        score_index: The element of a vector or array that is the score.
        lower_is_positive: The score columns in which a low value means positive.
        invalid: Whether invalid rows are an error, or are dropped and counted.
        weight: A column of weights, finite and not negative.
        weight_kind: What the weights stand for. Without it there is no standard error.
        trials: For aggregated rows, the column of trials; `label` then counts the positives among them.
        group_by: Columns whose groups each get a result.
        overall: Add the pooled result of all groups.
        within: A column such as a user id: adds `group_auc`, the mean of each user's own AUC.
        method: "exact", or "bucket" for one scan, certain bounds and results that `merge`.
        points: The most points of a curve, "all", or 0 for no curve.
        confidence: The level of the intervals.
        max_fpr: Where the partial AUC ends.
        at: Rules for `operating_points`, such as "fpr=0.01" or "youden".
        engine: How the exact method sorts. It never changes the result.
        scratch: A folder that Spark can write, for interim tables too large to collect.

    >>> rows = spark.createDataFrame([(1, 0.9), (0, 0.8), (1, 0.7), (0, 0.1)], "label int, score double")
    >>> result = evaluate(rows, at="fpr=0")
    >>> result.auc, result.operating_points.first().threshold
    (0.75, 0.9)
    """
    return _evaluate(**locals())


def roc_auc(
    df: DataFrame,
    *,
    label: str = "label",
    score: str = "score",
    positive: str | float | bool | None = None,
    score_index: int | None = None,
    lower_is_positive: Names = (),
    invalid: Invalid = "error",
    weight: str | None = None,
    weight_kind: WeightKind | None = None,
    trials: str | None = None,
    method: Method = "exact",
    engine: Engine = "auto",
    scratch: Folder | None = None,
) -> float:
    """The AUC alone. The arguments are those of `evaluate`. Raises if there is only one class.

    >>> roc_auc(spark.createDataFrame([(1, 0.9), (0, 0.9), (0, 0.1)], "label int, score double"))
    0.75
    """
    return _evaluate(**locals(), points=0, statistics=False).auc


def roc_curve(
    df: DataFrame,
    *,
    label: str = "label",
    score: Names = "score",
    positive: str | float | bool | None = None,
    score_index: int | None = None,
    lower_is_positive: Names = (),
    invalid: Invalid = "error",
    weight: str | None = None,
    weight_kind: WeightKind | None = None,
    trials: str | None = None,
    group_by: Names = (),
    overall: bool = False,
    method: Method = "exact",
    points: Points = "all",
    engine: Engine = "auto",
    scratch: Folder | None = None,
) -> DataFrame:
    """The table `curve`, whole unless `points` is given. The arguments are those of `evaluate`.

    >>> curve = roc_curve(spark.createDataFrame([(1, 0.9), (0, 0.1)], "label int, score double"))
    >>> [(point.threshold, point.fpr, point.tpr) for point in curve.collect()]
    [(inf, 0.0, 0.0), (0.9, 0.0, 1.0), (0.1, 1.0, 1.0)]
    """
    return _evaluate(**locals(), statistics=False).curve


def compare(
    df: DataFrame,
    *,
    baseline: str,
    label: str = "label",
    score: Names = "score",
    positive: str | float | bool | None = None,
    score_index: int | None = None,
    lower_is_positive: Names = (),
    invalid: Invalid = "error",
    weight: str | None = None,
    weight_kind: WeightKind | None = None,
    trials: str | None = None,
    group_by: Names = (),
    overall: bool = False,
    within: str | None = None,
    method: Literal["exact"] = "exact",
    points: Points = 1000,
    confidence: float = 0.95,
    max_fpr: float | None = None,
    at: Names = (),
    engine: Engine = "auto",
    scratch: Folder | None = None,
) -> Evaluation:
    """Evaluate `baseline` and each challenger in `score`, and add `comparison`: the paired DeLong test.

    Only rows that are valid for all the scores count. The other arguments are those of `evaluate`.

    >>> rows = [(1, 0.9, 0.9), (1, 0.2, 0.8), (0, 0.5, 0.3), (0, 0.1, 0.1)]
    >>> scored = spark.createDataFrame(rows, "label int, old double, new double")
    >>> compare(scored, baseline="old", score="new").comparison.first().difference
    0.25
    """
    if baseline is None:
        raise SparkRocError("baseline must name the score column to compare against.")
    return _evaluate(**locals())


def merge(
    results: Iterable[Evaluation],
    *,
    points: Points = 1000,
    at: Names = (),
    max_fpr: float | None = None,
    confidence: float = 0.95,
    scratch: Folder | None = None,
) -> Evaluation:
    """Combine bucket results into what one bucket run over all their rows gives, without reading those rows.

    >>> monday = spark.createDataFrame([(1, 0.9), (0, 0.8)], "label int, score double")
    >>> tuesday = spark.createDataFrame([(1, 0.2), (0, 0.1)], "label int, score double")
    >>> merge([evaluate(day, method="bucket") for day in (monday, tuesday)]).auc
    0.75
    """
    given = list(results) if isinstance(results, Iterable) else [None]
    parts = [part._result for part in given if isinstance(part, Evaluation)]
    if len(parts) < len(given):
        raise SparkRocError("merge takes a list of results, such as [load(spark, monday), load(spark, tuesday)].")
    folder = None if scratch is None else ScratchFolder(scratch)
    return Evaluation(merge_results(parts, folder, points=points, at=at, max_fpr=max_fpr, confidence=confidence))


def load(spark: SparkSession, path: Folder) -> Evaluation:
    """Open a result that `Evaluation.write` or a job wrote. An incomplete one is refused."""
    return Evaluation(read_result(spark, path))


def _evaluate(df: DataFrame, scratch: Folder | None, statistics: bool = True, **arguments: Any) -> Evaluation:
    folder = None if scratch is None else ScratchFolder(scratch)
    return Evaluation(evaluate_rows(df, Settings.parse(**arguments), folder, statistics))
