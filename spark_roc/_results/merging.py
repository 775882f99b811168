"""Adding bucket results together, where they may be."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.outcome import Scratch
from spark_roc._engines.publishing import with_internal_names
from spark_roc._metrics.grid import GRID_VERSION
from spark_roc._model.arguments import as_several
from spark_roc._model.errors import SparkRocError, warn
from spark_roc._model.keys import group_keys
from spark_roc._model.schema import COLUMNS, leading_names, own_keys, public_names
from spark_roc._model.settings import Settings
from spark_roc._model.tags import Tags, as_tags
from spark_roc._model.texts import listed
from spark_roc._pipeline import measure_buckets, measure_nothing
from spark_roc._results import origin
from spark_roc._results.duplicates import require_distinct_rows
from spark_roc._results.faults import naming_bad_condition, naming_replaced_result
from spark_roc._results.likeness import called, how_it_is_grouped, require_alike, what_is_counted
from spark_roc._results.result import Result, Run
from spark_roc._rows.columns import quoted
from spark_roc._rows.expressions import with_expressions
from spark_roc._rows.unions import union

_MEND = "Evaluate both with the same settings."


def merge_results(
    results: Sequence[Result],
    scratch: Scratch | None,
    group_by: object = None,
    overall: bool | None = None,
    tags: object = None,
    **figures: Any,
) -> Result:
    """`figures` are the FigureOptions, which a merge chooses anew."""
    parts = [part for result in results for part in result.parts]
    _require_mergeable(parts, keeps_groups=group_by is None)
    filled = [part for part in parts if not part.is_empty]
    runs, filled = [run for part in filled or parts for run in part.runs], filled or parts[:1]
    keys = [_kept_keys(filled, at, group_by) for at in range(len(filled))]
    if overall is None and keys[0]:
        require_alike(filled, lambda part: {"overall": part.settings.overall}, "merged", "Say which with overall.")
    asked = {"group_by": list(keys[0]), "overall": filled[0].settings.overall if overall is None else overall}
    agreed = _agreed([run.tags for run in runs]) if group_by is None else ()
    given = as_tags(tags)
    kept = tuple(tag for tag in agreed if tag.name.lower() not in {own.name.lower() for own in given})
    settings = _settings(filled, **asked, tags=kept + given, **figures)

    sources = tuple(run for part in parts for run in part.counted_runs)
    inputs = [part.tables.get("buckets", part.tables["summary"]) for part in filled]
    if filled[0].is_empty:
        types = [field.dataType for field in filled[0].tables["summary"].select(*keys[0].values()).schema]
        return Result.of(measure_nothing(inputs[0].sparkSession, settings, types), inputs, {}, sources=sources)
    buckets = [_regrouped(part, list(own.values()), settings) for part, own in zip(filled, keys, strict=True)]
    if len(filled) > 1 and group_by is not None:
        _require_same_types(buckets, settings)
    _warn_of_losses(filled, settings)
    with naming_replaced_result(), naming_bad_condition("" if group_by is None else "group_by"):
        checksums = require_distinct_rows(filled)
        measured = measure_buckets(union(buckets), settings, scratch)
        summaries = [with_internal_names(part.tables["summary"], part.settings) for part in filled]
        stated = union([own.where(~F.col("is_overall")).select("rows") for own in summaries]).agg(F.sum("rows")).head()
    if stated is None or stated[0] * (1 + settings.overall) != sum(facts["rows"] for facts in measured.outcome.facts):
        raise SparkRocError(
            "The results' buckets do not add up to their summaries, so one of them has lost or gained a file. "
            "Copy or write it again."
        )
    facts = origin.combined([run.origin for run in runs])
    return Result.of(measured, inputs, facts, sources=sources, source_checksums=checksums)


def _require_mergeable(parts: Sequence[Result], keeps_groups: bool) -> None:
    if not parts:
        raise SparkRocError("There is nothing to merge: give one or more bucket results.")
    for at in (at for at, part in enumerate(parts) if not part.is_empty):
        if "buckets" not in parts[at].tables:
            raise SparkRocError(
                f"Result {called(parts, at)} is exact, and exact results keep no counts to add up. "
                'Evaluate with method="bucket".'
            )
        if any(run.grid_version != GRID_VERSION for run in parts[at].runs):
            raise SparkRocError(
                f"Result {called(parts, at)} has buckets of another grid version. Upgrade spark-roc to merge it."
            )
    require_alike(parts, _meaning, "merged", _MEND)
    if keeps_groups:
        require_alike(parts, how_it_is_grouped, "merged", f"{_MEND} Or name the groups to keep in group_by.")
    added = [run.origin["column"] for part in parts for run in part.runs if _has_sql(run)]
    for name in {name for part in parts for name in (part.settings.label, *part.settings.number_columns)}:
        if len({columns[name] for columns in added if name in columns}) > 1:
            raise SparkRocError(
                f"The results computed {name!r} with different SQL, so their counts may not mean the same. Evaluate "
                "them with the same --column, or merge only those that agree."
            )
    counted = Counter(run for part in parts for run in part.counted_runs)
    if twice := [run for run, count in counted.items() if count > 1]:
        raise SparkRocError(
            f"The run {twice[0]} is already counted: it is given twice, or lies inside an earlier merge that is "
            "given too. Give each result once."
        )


def _has_sql(run: Run) -> bool:
    return isinstance(run.origin.get("column"), dict) and not run.is_empty


def _meaning(part: Result) -> dict[str, object]:
    """All that decides what a bucket's counts stand for."""
    settings = part.settings
    return {
        **what_is_counted(settings),
        "probability": settings.probability,
        "average": _merged_averages(settings),
        "score": sorted(settings.score),
        "lower_is_positive": sorted(settings.lower_is_positive),
    }


def _agreed(each: list[Tags]) -> Tags:
    return tuple(tag for tag in each[0] if all(tag in other for other in each))


def _kept_keys(parts: Sequence[Result], at: int, group_by: object) -> dict[str, Column]:
    """The merged result's groups by their names, as columns of one part's tables."""
    settings = parts[at].settings
    public = leading_names(settings)
    names = dict(zip((*(tag.name for tag in settings.tags), *settings.group_by), public, strict=True))
    wanted = settings.group_by if group_by is None else as_several(group_by)
    named = with_expressions(parts[at].tables["summary"].select(*map(quoted, public)), {"group_by": wanted})[1]
    names = {name.lower(): own for name, own in (*zip(public, public, strict=True), *names.items())} | names
    kept = {}
    for given, name in zip(wanted, as_several(named["group_by"]), strict=True):
        if isinstance(given, str) and (own := names.get(given) or names.get(given.lower())):
            kept[name] = quoted(own)
        elif isinstance(name, str) and not isinstance(given, str):
            kept[name] = given
        else:
            raise SparkRocError(
                f"group_by names {given!r}, but result {called(parts, at)} has only these tags and groups: "
                f"{listed(public) or 'none'}. Name one of those; or tag the result, with load(spark, {{path: tags}}) "
                "or --folder-tag."
            )
    return kept


def _regrouped(part: Result, keys: list[Column], merged: Settings) -> DataFrame:
    """Under the internal names. Pooled buckets are left out: they are the sums of the others."""
    public = public_names(part.settings)
    own = (quoted(public[name]).alias(name) for name in (*own_keys("buckets", merged)[1:], *COLUMNS["buckets"]))
    groups = (key.alias(name) for key, name in zip(keys, group_keys(merged), strict=True))
    return part.tables["buckets"].where(~F.col("is_overall")).select(*groups, *own)


def _require_same_types(buckets: list[DataFrame], settings: Settings) -> None:
    for name, *types in zip(settings.group_by, *(table.dtypes for table in buckets), strict=False):
        if len(kinds := sorted({kind for _, kind in types})) > 1:
            raise SparkRocError(f"The results give {name!r} different types: {listed(kinds)}. {_MEND}")


def _settings(parts: Sequence[Result], **asked: Any) -> Settings:
    drops = any(part.settings.invalid == "drop" for part in parts)
    kept = asdict(parts[0].settings) | {"invalid": "drop" if drops else "error", "method": "bucket"}
    kept |= {"within": None, "cluster": None, "baseline": None}
    kept["bucket_cuts"] = tuple(sorted(set.intersection(*(set(part.settings.bucket_cuts) for part in parts))))
    for name in ("at", "bands", "max_fpr"):
        own = {getattr(part.settings, name) for part in parts}
        if len(own) == 1 and not len(as_several(asked.get(name))):
            asked[name] = own.pop()
    if stated := [set(part.settings.float32_scores) for part in parts if part.settings.float32_scores is not None]:
        kept["float32_scores"] = tuple(sorted(set.intersection(*stated)))
    if parts[0].settings.classes:
        kept["average"] = _merged_averages(parts[0].settings)
    return Settings.parse(**(kept | asked))


def _merged_averages(settings: Settings) -> tuple[str, ...]:
    return tuple(average for average in settings.average if average != "ovo") or ("macro",)


def _warn_of_losses(parts: Sequence[Result], settings: Settings) -> None:
    if any(part.settings.within for part in parts):
        warn("group_auc cannot be merged, since no per-user counts are stored: evaluate the rows together for it.")
    if any("ovo" in part.settings.averages for part in parts):
        warn(
            'The average "ovo" cannot be merged, since no counts are stored for pairs: evaluate the rows together for '
            f"it. The merged result's `auc` is the average {settings.average[0]!r}."
        )
