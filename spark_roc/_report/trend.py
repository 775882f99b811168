"""The AUC along a tag or a group, such as the day."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_roc._model.errors import SparkRocError
from spark_roc._model.keys import group_keys, leading_keys
from spark_roc._model.schema import leading_names
from spark_roc._model.settings import Settings
from spark_roc._model.tags import Tag
from spark_roc._model.texts import described, listed, shortened
from spark_roc._report.extract import MOST_CURVES, Row, identity_of, named_table
from spark_roc._results.result import Result, curve_name, key_with_name
from spark_roc._rows.unions import union

MOST_TIMES = 3000  # of a line; the latest are kept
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


def axes(result: Result) -> list[Axis]:
    settings, types = result.settings, result.tables["summary"].dtypes
    keys = zip(leading_names(settings), leading_keys(settings), types, strict=False)
    return [Axis(name, key, kind, at < len(settings.tags)) for at, (name, key, (_, kind)) in enumerate(keys)]


def time_axes(result: Result) -> list[Axis]:
    """Those along which something may change."""
    constant = {tag.name for tag in result.settings.tags if tag.value is not None}
    return [axis for axis in axes(result) if axis.is_time and axis.name not in constant]


def chosen_axis(result: Result, over: str | None) -> Axis:
    every = axes(result)
    if over is None:
        found = time_axes(result) or [axis for axis in every if axis.is_time]
    else:
        given = (*(tag.name for tag in result.settings.tags), *result.settings.group_by)
        found = [axis for axis, name in zip(every, given, strict=True) if over in (name, axis.name)][:1]
    if len(found) != 1:
        cause = f"{len(found)} tags or groups are dates" if over is None else f"there is none called {described(over)}"
        raise SparkRocError(
            f"A trend runs along one tag or group, and {cause}. Name one of these with over: "
            f"{listed(axis.name for axis in every) or 'there are none yet, so tag each result with its day'}."
        )
    return found[0]


def series_name(result: Result, axis: Axis | None) -> Column:
    """What stays the same along the axis, and in every group: the score, the class, and tags such as the model."""
    along = axis.name if axis is not None and axis.is_tag else None
    times = [tuple(tag for tag in run.tags if tag.name == along) for run in result.runs if not run.is_empty]
    hides_all = len(set(times)) == len(times)

    def hidden(tag: Tag) -> Tag:
        return tag._replace(value="") if hides_all or tag.name == along else tag

    settings = result.settings.without_groups
    return curve_name(replace(settings, tags=tuple(map(hidden, settings.tags))), always_score=True).alias("series")


def trend(result: Result, axis: Axis, most_lines: int = MOST_CURVES) -> Trend:
    """Along a tag it follows the pooled curves, if there are any. The largest lines come first."""
    settings = result.settings
    is_pooled = axis.is_tag and settings.overall
    tables = [named_table(result, "summary")] + [named_table(result, "drift").drop("auc")] * ("drift" in result.tables)
    figures = [*_OF_SUMMARY, *(_OF_DRIFT if len(tables) > 1 else ())]
    keyed = union(tables).where((F.col("is_overall") == is_pooled) & F.col(axis.key).isNotNull())
    names = F.lit("") if is_pooled else _other_groups(settings, axis), series_name(result, axis)
    # Two groups can have one name, as null and "null" do.
    identity = identity_of([key for key in group_keys(settings) if key != axis.key]).alias("identity")
    points = keyed.groupBy(names[0].alias("group"), names[1], identity, axis.key)
    rows = points.agg(*(F.max(own).alias(own) for own in figures))

    sizes = rows.groupBy(*_LINE).agg(F.sum("rows").alias("rows")).where(F.col("rows").isNotNull())
    largest = sizes.orderBy(F.desc("rows"), *_LINE).limit(most_lines + 1).select(*_LINE).collect()
    lines: dict[tuple[str, ...], list[Row]] = {tuple(line): [] for line in largest[:most_lines]}
    is_chosen = F.greatest(
        F.lit(False), F.lit(False), *((F.col("identity") == own) & (F.col("series") == its) for _, its, own in lines)
    )
    most = MOST_TIMES * max(len(lines), 1)
    latest = rows.where(is_chosen).orderBy(F.desc(axis.key)).limit(most + 1)
    found = latest.withColumn("at", F.col(axis.key).cast("string")).drop(axis.key).collect()
    for row in reversed(found[:most]):
        lines[tuple(row[name] for name in _LINE)].append(dict.fromkeys(_OF_DRIFT) | row.asDict())
    return Trend(
        axis,
        [Line(shortened(group), shortened(series), own) for (group, series, _), own in lines.items() if own],
        sizes.count() - most_lines if len(largest) > most_lines else 0,
        len(found) > most,
    )


def _other_groups(settings: Settings, axis: Axis) -> Column:
    groups = zip(settings.group_by, group_keys(settings), strict=True)
    return F.concat_ws(", ", *(key_with_name(name, key) for name, key in groups if key != axis.key))
