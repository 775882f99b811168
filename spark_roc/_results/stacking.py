"""Several results as one, their rows side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame

from spark_roc._model.schema import COLUMNS
from spark_roc._model.settings import Settings
from spark_roc._model.tags import side_by_side
from spark_roc._results.likeness import how_it_is_grouped, require_alike, what_is_counted
from spark_roc._results.result import Result, in_current_format, tagged
from spark_roc._rows.unions import union

# A result that lacks one of these only has nulls, or fewer rows.
_MAY_BE_UNSET = ("max_fpr", "within", "baseline")


def stacked(parts: Sequence[Result]) -> Result:
    if len(parts) == 1:
        return parts[0]
    require_alike(parts, _meaning, "loaded", "Load them apart, or evaluate both with the same settings.")
    filled = [part for part in parts if not part.is_empty] or [parts[0]]
    runs = tuple(run for part in parts for run in part.runs)
    settings = _covering([part.settings for part in filled]).with_tags(side_by_side(run.tags for run in runs))

    def table(name: str, part: Result) -> DataFrame:
        own = {tag.name for tag in part.settings.tags}
        lacking = tuple(tag for tag in settings.tags if tag.name not in own)
        return in_current_format(name, tagged(part.tables[name], lacking), settings, COLUMNS[name])

    tables = {
        name: union([table(name, part) for part in filled if name in part.tables])
        for name in _each_once(part.tables for part in filled)
    }
    return Result(settings, tables, runs, tuple(each for part in parts for each in part.inputs), unlike=tuple(parts))


def _meaning(part: Result) -> dict[str, object]:
    """What the figures in one column must share, so that they can be read against each other."""
    settings = part.settings
    return {
        **what_is_counted(settings),
        **how_it_is_grouped(part),
        **{name: getattr(settings, name) for name in ("overall", "confidence", "cluster")},
        **{name: value for name in _MAY_BE_UNSET if (value := getattr(settings, name)) is not None},
        **{f"lower_is_positive for {name!r}": name in settings.lower_is_positive for name in settings.score},
    }


def _covering(each: list[Settings]) -> Settings:
    """Settings that ask for all that any of these do."""
    lists = ("score", "lower_is_positive", "at", "average", "float32_scores")
    covering: dict[str, Any] = {name: _each_once(getattr(own, name) or () for own in each) for name in lists}
    for name in (*_MAY_BE_UNSET, "bands", "probability", "points"):
        covering[name] = next(filter(None, (getattr(own, name) for own in each)), getattr(each[0], name))
    return replace(each[0], method="bucket" if any(own.method == "bucket" for own in each) else "exact", **covering)


def _each_once(lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in lists for name in names))
