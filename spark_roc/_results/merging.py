"""Adding bucket results together, where they may be."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from pyspark.sql import functions as F

from spark_roc._engines.outcome import Scratch
from spark_roc._engines.publishing import with_group_keys
from spark_roc._metrics.grid import GRID_VERSION
from spark_roc._model.errors import SparkRocError, warn
from spark_roc._model.settings import Settings
from spark_roc._pipeline import measure_buckets
from spark_roc._results.faults import naming_replaced_result
from spark_roc._results.result import Result
from spark_roc._rows import labels
from spark_roc._rows.unions import union


def merge_results(results: Sequence[Result], scratch: Scratch | None, **figures: Any) -> Result:
    """`figures` are the FigureOptions, which a merge chooses anew."""
    settings = _check_mergeable(results, **figures)
    if any(result.settings.within for result in results):
        warn("group_auc cannot be merged, since no per-user counts are stored: evaluate the rows together for it.")
    if any("ovo" in result.settings.averages for result in results):
        warn(
            'The average "ovo" cannot be merged, since no counts are stored for pairs: evaluate the rows together for '
            f"it. The merged result's `auc` is the average {settings.average[0]!r}."
        )
    inputs = tuple(result.tables["buckets"] for result in results)
    with naming_replaced_result():
        measured = measure_buckets(with_group_keys(union(inputs), settings), settings, scratch)
        stated = union([result.tables["summary"].select("rows") for result in results]).agg(F.sum("rows")).collect()
    if stated[0][0] != sum(facts["rows"] for facts in measured.outcome.facts):
        raise SparkRocError(
            "The results' buckets do not add up to their summaries, so one of them has lost or gained a file. "
            "Copy or write it again."
        )
    sources = tuple(run for result in results for run in counted_runs(result))
    return Result(settings, measured.outcome.tables(), sources=sources, inputs=inputs, recompute=measured.recompute)


def _check_mergeable(results: Sequence[Result], **figures: Any) -> Settings:
    """The settings of the merged result."""
    if not results:
        raise SparkRocError("There is nothing to merge: give one or more bucket results.")
    first = _meaning(results[0])
    for number, result in enumerate(results, 1):
        if "buckets" not in result.tables:
            raise SparkRocError(
                f'Result {number} is exact, and exact results keep no counts to add up. Evaluate with method="bucket".'
            )
        if result.grid_version != GRID_VERSION:
            raise SparkRocError(f"Result {number} has buckets of another grid version. Upgrade spark-roc to merge it.")
        for name, value in _meaning(result).items():
            if value != first[name]:
                raise SparkRocError(
                    f"Result {number} cannot be merged with result 1: its {name} is {value!r}, not {first[name]!r}. "
                    "Evaluate both with the same settings."
                )
    counted = Counter(run for result in results for run in counted_runs(result))
    if twice := [run for run, count in counted.items() if count > 1]:
        raise SparkRocError(
            f"The run {twice[0]} is already counted: it is given twice, or lies inside an earlier merge that is "
            "given too. Give each result once."
        )
    drops = any(result.settings.invalid == "drop" for result in results)
    kept = asdict(results[0].settings) | {"within": None, "invalid": "drop" if drops else "error"}
    kept["average"] = _merged_averages(results[0].settings)
    return Settings.parse(**(kept | figures))


def _merged_averages(settings: Settings) -> tuple[str, ...]:
    return tuple(average for average in settings.average if average != "ovo") or ("macro",)


def counted_runs(result: Result) -> tuple[str, ...]:
    return (result.run_id, *result.sources)


def _meaning(result: Result) -> dict[str, object]:
    """All that decides what a bucket's counts stand for."""
    settings = result.settings
    groups = result.tables["summary"].schema.fields[: len(settings.group_by)]
    return {
        **{
            name: getattr(settings, name)
            for name in ("label", "score_index", "weight", "weight_kind", "trials", "group_by", "overall")
        },
        "probability": settings.probability,
        "average": _merged_averages(settings),
        "classes": sorted(settings.classes),
        "column for each class": settings.has_column_per_class
        and dict(zip(settings.classes, settings.score, strict=True)),
        "positive": None if settings.positive is None else labels.canonical(settings.positive),
        "score": sorted(settings.score),
        "lower_is_positive": sorted(settings.lower_is_positive),
        "group type": [group.dataType.simpleString() for group in groups],
    }
