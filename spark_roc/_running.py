"""Running the pipeline into a Result, for the Python functions and the jobs alike."""

import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame

from spark_roc._errors import SparkRocWarning
from spark_roc._merging import check_mergeable, counted_runs
from spark_roc._result import Result
from spark_roc._settings import Settings
from spark_roc._stages.holding import Scratch
from spark_roc._stages.pipeline import Computed, Pipeline, check_same_rows
from spark_roc._stages.unions import union


def evaluate_rows(df: DataFrame, settings: Settings, scratch: Scratch | None, statistics: bool = True) -> Result:
    result = _run(lambda folder: Pipeline(settings, folder, statistics).evaluate(df), settings, scratch)
    return replace(result, inputs=(df,))


def merge_results(results: Sequence[Result], scratch: Scratch | None, **figures: Any) -> Result:
    """`figures` are the settings that a merge chooses anew: points, at, max_fpr and confidence."""
    settings = check_mergeable(results, **figures)
    if any(result.settings.within for result in results):
        _warn("group_auc cannot be merged, since no per-user counts are stored: evaluate the rows together for it.")
    inputs = tuple(result.tables["buckets"] for result in results)
    buckets = union(inputs)
    merged = _run(lambda folder: Pipeline(settings, folder).merge(buckets), settings, scratch)
    return replace(merged, inputs=inputs, sources=tuple(run for result in results for run in counted_runs(result)))


def _run(compute: Callable[[Scratch | None], Computed], settings: Settings, scratch: Scratch | None) -> Result:
    computed = compute(scratch)
    for caution in computed.cautions:
        _warn(caution)

    def recompute(folder: Scratch) -> dict[str, DataFrame]:
        again = compute(folder)
        check_same_rows(computed.totals, again.totals)
        return again.tables

    return Result(settings, computed.tables, recompute=recompute if computed.is_lazy else None)


def _warn(message: str) -> None:
    warnings.warn(message, SparkRocWarning, stacklevel=_frames_to_caller())


def _frames_to_caller() -> int:
    """A warning should point at the user's line, however deep in the package it arises."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("spark_roc."):
        frame, depth = frame.f_back, depth + 1
    return depth
