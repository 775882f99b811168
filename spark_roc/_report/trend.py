"""The AUC along a tag or a group, such as the day."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_roc._config.arguments import Tag
from spark_roc._config.keys import list_group_keys, list_leading_keys, list_leading_names
from spark_roc._config.messages import SparkRocError, describe_value, describe_values, shorten_text
from spark_roc._report.extract import MAX_CURVES, Row, hash_keys, name_curves
from spark_roc._results.result import Result, name_curve, name_groups
from spark_roc._rows.columns import union_tables

MAX_TIMES = 3000  # of a line; the latest are kept
_LINE = ("group", "series", "identity")
_OF_SUMMARY = ("auc", "auc_ci_low", "auc_ci_high", "rows", "positives", "negatives", "clusters")
_OF_DRIFT = ("reference_auc", "difference", "difference_ci_low", "difference_ci_high", "psi")


class Axis(NamedTuple):
    name: str
    key: str  # the internal one
    type: str
    is_tag: bool

    @property
    def is_time(self) -> bool:
        return self.type in ("date", "timestamp", "timestamp_ntz")


class Line(NamedTuple):
    group: str  # the values of the other groups, if there are any
    series: str
    points: list[Row]  # in order, with `at` as text. The AUC is None where there is none.

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.series, self.group)))


@dataclass(frozen=True)
class Trend:
    axis: Axis
    lines: list[Line]
    lines_left_out: int
    is_cut: bool


def list_axes(result: Result) -> list[Axis]:
    settings, types = result.settings, result.tables["summary"].dtypes
    keys = zip(list_leading_names(settings), list_leading_keys(settings), types, strict=False)
    return [Axis(name, key, kind, at < len(settings.tags)) for at, (name, key, (_, kind)) in enumerate(keys)]


def list_time_axes(result: Result) -> list[Axis]:
    """Those along which something may change."""
    constant = {tag.name for tag in result.settings.tags if tag.value is not None}
    return [axis for axis in list_axes(result) if axis.is_time and axis.name not in constant]


def choose_axis(result: Result, over: str | None) -> Axis:
    every = list_axes(result)
    if over is None:
        found = list_time_axes(result) or [axis for axis in every if axis.is_time]
    else:
        given = (*(tag.name for tag in result.settings.tags), *result.settings.groups)
        found = [axis for axis, name in zip(every, given, strict=True) if over in (name, axis.name)][:1]
    if len(found) != 1:
        cause = (
            f"{len(found)} tags or groups are dates" if over is None else f"there is none called {describe_value(over)}"
        )
        raise SparkRocError(
            f"A trend runs along one tag or group, and {cause}. Name one of these with over: "
            f"{describe_values(axis.name for axis in every) or 'there are none yet, so tag each result with its day'}."
        )
    return found[0]


def name_series(result: Result, axis: Axis | None) -> Column:
    """What stays the same along the axis, and in every group: the score, the class, and tags such as the model."""
    along = axis.name if axis is not None and axis.is_tag else None
    times = [tuple(tag for tag in run.tags if tag.name == along) for run in result.runs if not run.is_empty]
    hides_all = len(set(times)) == len(times)

    def hidden(tag: Tag) -> Tag:
        return tag._replace(value="") if hides_all or tag.name == along else tag

    settings = result.settings.without_groups
    return name_curve(replace(settings, tags=tuple(map(hidden, settings.tags))), always_score=True).alias("series")


def collect_trend(result: Result, axis: Axis, max_lines: int = MAX_CURVES) -> Trend:
    """Along a tag it follows the pooled curves, if there are any. The largest lines come first."""
    settings = result.settings
    is_pooled = axis.is_tag and settings.overall
    tables = [name_curves(result, "summary")] + [name_curves(result, "drift").drop("auc")] * ("drift" in result.tables)
    figures = [*_OF_SUMMARY, *(_OF_DRIFT if len(tables) > 1 else ())]
    keyed = union_tables(tables).where((F.col("is_overall") == is_pooled) & F.col(axis.key).isNotNull())
    names = F.lit("") if is_pooled else name_groups(settings, but=axis.key), name_series(result, axis)
    # Two groups can have one name, as null and "null" do.
    identity = hash_keys([key for key in list_group_keys(settings) if key != axis.key]).alias("identity")
    points = keyed.groupBy(names[0].alias("group"), names[1], identity, axis.key)
    rows = points.agg(*(F.max(own).alias(own) for own in figures))

    sizes = rows.groupBy(*_LINE).agg(F.sum("rows").alias("rows")).where(F.col("rows").isNotNull())
    largest = sizes.orderBy(F.desc("rows"), *_LINE).limit(max_lines + 1).select(*_LINE).collect()
    lines: dict[tuple[str, ...], list[Row]] = {tuple(line): [] for line in largest[:max_lines]}
    is_chosen = F.greatest(
        F.lit(False), F.lit(False), *((F.col("identity") == own) & (F.col("series") == its) for _, its, own in lines)
    )
    most = MAX_TIMES * max(len(lines), 1)
    latest = rows.where(is_chosen).orderBy(F.desc(axis.key)).limit(most + 1)
    found = latest.withColumn("at", F.col(axis.key).cast("string")).drop(axis.key).collect()
    for row in reversed(found[:most]):
        lines[tuple(row[name] for name in _LINE)].append(dict.fromkeys(_OF_DRIFT) | row.asDict())
    return Trend(
        axis,
        [Line(shorten_text(group), shorten_text(series), own) for (group, series, _), own in lines.items() if own],
        sizes.count() - max_lines if len(largest) > max_lines else 0,
        len(found) > most,
    )
