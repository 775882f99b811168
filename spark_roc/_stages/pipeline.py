"""The stages in order: observations, tallies, ranges, one sort, one row per curve, result tables."""

from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._engines import sorting, sql
from spark_roc._errors import INPUT_CHANGED, SparkRocError
from spark_roc._metrics import figures
from spark_roc._metrics.reduction import POINT, Reduction
from spark_roc._metrics.rules import parse_rule
from spark_roc._metrics.sweep import agrees
from spark_roc._progress import log, phase
from spark_roc._settings import Settings
from spark_roc._stages import grid, planning, series, tables, tallies
from spark_roc._stages.cautions import find_cautions
from spark_roc._stages.comparison import compare_scores
from spark_roc._stages.curves import combine_segments
from spark_roc._stages.holding import Holder, Scratch
from spark_roc._stages.observations import ParsedRows, has_weight, parse_rows
from spark_roc._stages.validation import SeriesTotals, series_totals, validate


@dataclass
class Computed:
    tables: dict[str, DataFrame] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)
    totals: list[SeriesTotals] = field(default_factory=list)
    is_lazy: bool = False  # using some table reads the input again


class Pipeline:
    """One run. `statistics=False` leaves out everything but the AUC and the curve."""

    def __init__(self, settings: Settings, scratch: Scratch | None, statistics: bool = True) -> None:
        self._settings = settings
        self._keys = series.curve_keys(settings)
        self._holder = Holder(scratch)
        self._computed = Computed()
        self._reduction = Reduction(
            weighted=settings.weighted,
            squared_mass=settings.weight_kind == "sampling",
            statistics=statistics,
            points=0 if settings.points == "all" else settings.points,
            max_fpr=settings.max_fpr,
            rules=tuple(map(parse_rule, settings.at)),
        )

    def evaluate(self, df: DataFrame) -> Computed:
        rows = parse_rows(df, self._settings)
        phase("Counting and checking the rows")
        if self._settings.method == "bucket":
            self._from_histogram(tallies.histogram(rows.observations(), self._keys, self._settings), rows)
        else:
            self._exactly(rows)
        if self._settings.within is not None:
            self._average_members(rows)
        return self._computed

    def merge(self, buckets: DataFrame) -> Computed:
        phase("Adding up the buckets")
        histogram = tallies.combine(tables.restored_buckets(buckets, self._settings), [*self._keys, "bucket"])
        self._from_histogram(histogram, rows=None)
        return self._computed

    def _from_histogram(self, histogram: DataFrame, rows: ParsedRows | None) -> None:
        histogram = self._hold(histogram)
        census = tallies.combine(histogram, self._keys)
        self._computed.totals = series_totals(census)
        if rows is not None:
            validate(rows, self._computed.totals)
        self._measure(sorting.sort_tallies(histogram, self._keys, self._reduction), census)
        self._computed.tables["buckets"] = tables.stored_buckets(histogram, self._settings)

    def _exactly(self, rows: ParsedRows) -> None:
        observations = rows.observations()
        found = planning.survey(observations, self._keys, self._settings, self._holder)
        self._computed.totals = found.totals
        validate(rows, found.totals)
        if found.thresholds is not None and self._settings.baseline is None:
            log.info("engine: none, because no bucket holds two scores, so the first scan has counted every threshold")
            self._measure(sorting.sort_tallies(found.thresholds, self._keys, self._reduction), found.census)
            return
        plan = planning.plan(observations, self._keys, self._settings, found)
        curves = self._measure(sorting.sort_rows(observations, plan, self._reduction), found.census)
        if self._settings.baseline is not None:
            phase("Pairing the scores")
            tested = self._in_order(self._hold(compare_scores(rows, plan, self._reduction, curves), self._curve_count))
            with_name = tested.withColumn("baseline", F.lit(self._settings.baseline))
            self._computed.tables["comparison"] = tables.published("comparison", with_name, self._settings)

    def _measure(self, sweep: sorting.Sorted, census: DataFrame) -> DataFrame:
        phase("Sorting and measuring")
        settings, reduction, sign = self._settings, self._reduction, series.sign(self._settings)
        most_points = sum(min(total.rows, total.curves * reduction.points) for total in self._computed.totals)
        nested_cells = most_points * len(POINT) + self._curve_count * len(reduction.rules) * sql.CANDIDATE_FIELDS
        combined = combine_segments(sweep.segments(sign), census, self._keys, reduction, sign)
        curves = self._hold(combined, self._curve_count, nested_cells)
        with_points = self._in_order(curves)
        if reduction.points and self._holder.is_lazy(curves):
            curves = self._hold(curves.drop("points"), self._curve_count, nested_cells - most_points * len(POINT))
        self._computed.cautions = find_cautions(curves, settings, reduction.statistics)

        ordered, made = self._in_order(curves), self._computed.tables
        made["summary"] = tables.summary(ordered, settings, reduction.statistics)
        if settings.points == "all":
            made["curve"] = self._whole_curve(sweep, curves)
        elif settings.points:
            made["curve"] = tables.thinned_curve(with_points, settings)
        if settings.at:
            made["operating_points"] = tables.operating_points(ordered, settings)
        return curves

    def _whole_curve(self, sweep: sorting.Sorted, curves: DataFrame) -> DataFrame:
        phase("Listing every threshold")
        defined = curves.where(figures.is_defined())
        expected = int(defined.agg(F.sum(F.col("thresholds") + 1)).collect()[0][0] or 0)
        points = self._hold(tables.whole_curve_points(sweep.thresholds(), curves, self._settings), expected)
        if not self._holder.is_lazy(points):
            _check_same_curves(points, defined, self._keys)
        return tables.whole_curve(self._in_order(points, F.desc_nulls_first("score")), self._settings)

    def _average_members(self, rows: ParsedRows) -> None:
        phase(f"Measuring each value of {self._settings.within!r}")
        settings, keys = self._settings, [*self._keys, "member"]
        observations = rows.observations("member")
        if settings.method == "bucket":
            as_bucket = F.when(has_weight(settings.weighted), grid.bucket(F.col("score"))).otherwise(F.col("score"))
            observations = observations.withColumn("score", as_bucket)
        found = planning.survey(observations, keys, settings, self._holder)
        check_same_rows(found.totals, self._computed.totals)
        reduction, sign = Reduction(settings.weighted, squared_mass=False, statistics=False), series.sign(settings)
        sweep = sorting.sort_rows(observations, planning.plan(observations, keys, settings, found), reduction)
        members = combine_segments(sweep.segments(sign), found.census, keys, reduction, sign)
        means = self._in_order(self._hold(tables.mean_aucs(members, settings), self._curve_count))
        self._computed.tables["group_auc"] = tables.published("group_auc", means, settings)

    @property
    def _curve_count(self) -> int:
        return sum(total.curves for total in self._computed.totals)

    def _hold(self, table: DataFrame, most_rows: int | None = None, nested_cells: int = 0) -> DataFrame:
        held = self._holder.hold(table, most_rows, nested_cells)
        self._computed.is_lazy |= self._holder.is_lazy(held)
        return held

    def _in_order(self, held: DataFrame, *then: Column) -> DataFrame:
        """A collected table is one partition, so this orders it fully. A larger one is not worth a sort."""
        if not self._holder.is_collected(held):
            return held
        return held.sortWithinPartitions(~series.is_overall(self._settings), *self._keys, *then)


def check_same_rows(first: list[SeriesTotals], second: list[SeriesTotals]) -> None:
    if [(total.rows, total.rows_dropped) for total in first] != [(total.rows, total.rows_dropped) for total in second]:
        raise SparkRocError(INPUT_CHANGED)


def _check_same_curves(points: DataFrame, curves: DataFrame, keys: list[str]) -> None:
    """The whole curve comes from a read of its own, which must have found what the summary's did."""
    origin = F.col("tp") + F.col("fp") == 0
    listed = points.select(*keys, (~origin).cast("double").alias("surplus"), "positives", "negatives")
    measured = curves.select(*keys, (-F.col("thresholds")).alias("surplus"), "positives", "negatives")
    same = F.sum("surplus") == 0
    for total in ("positives", "negatives"):
        same &= agrees(F.max(total), F.min(total), weighted=True)
    if not listed.unionByName(measured).groupBy(*keys).agg(same.alias("same")).where(~F.col("same")).isEmpty():
        raise SparkRocError(INPUT_CHANGED)
