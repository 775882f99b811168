"""The public functions. Their keywords are declared in `_model/options.py`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from spark_roc._evaluation import Evaluation, defined_figure
from spark_roc._metrics.auc import AUC
from spark_roc._metrics.metric import Metric
from spark_roc._metrics.summary import Summary
from spark_roc._model.errors import SparkRocError
from spark_roc._model.options import (
    AucOptions,
    CompareOptions,
    CurveOptions,
    EvaluateOptions,
    Folder,
    MergeOptions,
    takes,
)
from spark_roc._model.settings import Settings
from spark_roc._model.tags import TagValue
from spark_roc._pipeline import measure_rows
from spark_roc._results.loading import read_result
from spark_roc._results.merging import merge_results
from spark_roc._results.paths import ScratchFolder
from spark_roc._results.result import evaluate_rows
from spark_roc._rows.classes import with_score_layout
from spark_roc._rows.expressions import with_expressions
from spark_roc._rows.rewritten_files import check_local_files


@takes(EvaluateOptions)
def evaluate(df: DataFrame, options: dict[str, Any]) -> Evaluation:
    """Compute the ROC curve, the AUC and their statistics, for each score column and group.

    >>> rows = spark.createDataFrame([(1, 0.9), (0, 0.8), (1, 0.7), (0, 0.1)], "label int, score double")
    >>> result = evaluate(rows, at="fpr=0")
    >>> result.auc, result.operating_points.first().threshold
    (0.75, 0.9)
    """
    return Evaluation(evaluate_rows(*_parsed(df, options)))


@takes(AucOptions)
def roc_auc(df: DataFrame, options: dict[str, Any]) -> float:
    """The AUC alone; with `classes`, its first average. Raises if there is only one class.

    >>> roc_auc(spark.createDataFrame([(1, 0.9), (0, 0.9), (0, 0.1)], "label int, score double"))
    0.75
    """
    return one_figure(df, AUC, **options)


def one_figure(df: DataFrame, metric: Metric, **options: Any) -> float:
    df, settings, scratch = _parsed(df, options | {"points": 0})
    if len(with_score_layout(df, settings).models) > 1:
        raise SparkRocError("There is one AUC for each score column: use evaluate, and read them from `summary`.")
    if settings.classes:
        return Evaluation(evaluate_rows(df, replace(settings, average=settings.average[:1]), scratch, False)).auc
    facts = measure_rows(df, Summary(settings, statistics=False, headline=metric), scratch).outcome.facts[0]
    return defined_figure(facts["figure"], facts)


@takes(CurveOptions)
def roc_curve(df: DataFrame, options: dict[str, Any]) -> DataFrame:
    """The table `curve`, whole unless `points` is given.

    >>> curve = roc_curve(spark.createDataFrame([(1, 0.9), (0, 0.1)], "label int, score double"))
    >>> [(point.threshold, point.fpr, point.tpr) for point in curve.collect()]
    [(inf, 0.0, 0.0), (0.9, 0.0, 1.0), (0.1, 1.0, 1.0)]
    """
    return evaluate_rows(*_parsed(df, options), statistics=False).table("curve")


@takes(CompareOptions)
def compare(df: DataFrame, options: dict[str, Any]) -> Evaluation:
    """Evaluate `baseline` and each challenger in `score`, and add `comparison`: the paired DeLong test.

    Only rows that are valid for all the scores count.

    >>> rows = [(1, 0.9, 0.9), (1, 0.2, 0.8), (0, 0.5, 0.3), (0, 0.1, 0.1)]
    >>> scored = spark.createDataFrame(rows, "label int, old double, new double")
    >>> compare(scored, baseline="old", score="new").comparison.first().difference
    0.25
    """
    if options["baseline"] is None:
        raise SparkRocError("baseline must name the score column to compare against.")
    return Evaluation(evaluate_rows(*_parsed(df, options)))


@takes(MergeOptions)
def merge(results: Evaluation | Iterable[Evaluation], options: dict[str, Any]) -> Evaluation:
    """Combine bucket results into what one bucket run over all their rows gives, without reading those rows.

    Without `group_by`, it keeps the groups, and the tags on which all agree.

    >>> monday = spark.createDataFrame([(1, 0.9), (0, 0.8)], "label int, score double")
    >>> tuesday = spark.createDataFrame([(1, 0.2), (0, 0.1)], "label int, score double")
    >>> merge([evaluate(day, method="bucket") for day in (monday, tuesday)]).auc
    0.75
    """
    given = list(results) if isinstance(results, Iterable) else [results]
    parts = [part._result for part in given if isinstance(part, Evaluation)]
    if len(parts) < len(given):
        raise SparkRocError("merge takes a list of results, or many that were loaded as one: load(spark, 'daily/*').")
    scratch = _scratch(options.pop("scratch"))
    return Evaluation(merge_results(parts, scratch, **options))


def load(spark: SparkSession, path: Folder | Iterable[Folder] | Mapping[Any, Mapping[str, TagValue]]) -> Evaluation:
    """Open what `Evaluation.write` or a job wrote. An incomplete result is refused.

    A pattern such as "daily/*", or a list of paths, gives many results side by side. A dict from paths to tags
    labels those that were stored without.
    """
    return Evaluation(read_result(spark, path))


def _parsed(df: DataFrame, options: dict[str, Any]) -> tuple[DataFrame, Settings, ScratchFolder | None]:
    scratch = _scratch(options.pop("scratch", None))
    df, options = with_expressions(df, options)
    settings = Settings.parse(**options)
    check_local_files(df)
    return df, settings, scratch


def _scratch(folder: Folder | None) -> ScratchFolder | None:
    return None if folder is None else ScratchFolder(folder)
