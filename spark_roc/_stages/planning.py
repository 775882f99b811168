"""Planning the exact sort: count the input, cut its curves into ranges, and choose the engine."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from pyspark.sql import DataFrame, Row, Window
from pyspark.sql import functions as F

from spark_roc._progress import log, phase
from spark_roc._settings import Settings
from spark_roc._stages import series, tallies
from spark_roc._stages.holding import Holder, collected, local_table
from spark_roc._stages.observations import has_weight
from spark_roc._stages.ranges import Plan, Roster, Slice, build_ranges, locate
from spark_roc._stages.validation import SeriesTotals, one_curve_totals, series_totals

RANGE_ROWS = 1_000_000
# What the driver may hold. Past MOST_RANGES the ranges grow instead.
MOST_RANGES = 20_000
MOST_LISTED_CURVES = 10_000
MOST_COLLECTED_BUCKETS = 200_000
# Python pays off from this many rows, counting only curves of some size.
ARROW_FROM_ROWS = 500_000
ARROW_FROM_CURVE_ROWS = 10_000

_SLICES_PER_RANGE = 4
_SAMPLES_PER_SLICE = 16


@dataclass(frozen=True)
class Survey:
    """What the first scan found."""

    census: DataFrame
    totals: list[SeriesTotals]
    slices: list[Slice] | None = None  # without groups, the first scan is the histogram already
    thresholds: DataFrame | None = None  # a tally of each distinct score, if no bucket holds two


def survey(observations: DataFrame, keys: list[str], settings: Settings, holder: Holder) -> Survey:
    if keys != ["series"]:
        census = holder.hold(tallies.tally(observations, keys, settings))
        return Survey(census, series_totals(census))
    pure_buckets = MOST_COLLECTED_BUCKETS // len(settings.score)
    sliced = _slice_histogram(tallies.histogram(observations, keys, settings), "series", RANGE_ROWS, pure_buckets)
    found = sliced.collect()
    table = local_table(observations.sparkSession, (row.asDict() for row in found), sliced.schema)
    by_series = groupby(sorted(found, key=itemgetter("series")), itemgetter("series"))
    totals = [one_curve_totals(number, list(own)) for number, own in by_series]
    slices = _as_slices(found, "series")
    is_pure = all(part.lowest == part.highest for part in slices)
    return Survey(tallies.combine(table, keys), totals, slices, table if is_pure else None)


def plan(observations: DataFrame, keys: list[str], settings: Settings, found: Survey) -> Plan:
    range_rows = max(RANGE_ROWS, sum(total.rows for total in found.totals) // MOST_RANGES)
    signs = series.signs(settings)
    if found.slices is not None:
        roster, slices, curve_signs = Roster(keys), found.slices, dict(enumerate(signs))
        engine = _choose_engine(settings, [total.rows for total in found.totals])
    else:
        roster, listed, engine = _list_curves(found.census, keys, settings, found.totals, range_rows)
        slices = _slice_curves(observations, roster, listed, settings, range_rows)
        curve_signs = {row.curve: signs[row.series] for row in listed}
    if crowded := {part.curve for part in slices if part.rows > 2 * range_rows and part.lowest < part.highest}:
        rows = roster.numbered(observations).where(F.col("curve").isin(*crowded) & has_weight(settings.weighted))
        slices = [part for part in slices if part.curve not in crowded] + _recut(rows, crowded, settings, range_rows)
    ranges = build_ranges(slices, curve_signs, range_rows)
    return Plan(roster, ranges, engine if ranges else "sql", range_rows)


def _choose_engine(settings: Settings, curve_rows: list[int]) -> str:
    if settings.engine != "auto":
        log.info("engine: %s, as asked", settings.engine)
        return settings.engine
    rows = sum(count for count in curve_rows if count >= ARROW_FROM_CURVE_ROWS)
    engine, verdict = ("arrow", "enough") if rows >= ARROW_FROM_ROWS else ("sql", "too few")
    log.info(
        "engine: %s, because the larger curves have %s rows, %s for NumPy to pay off", engine, f"{rows:,}", verdict
    )
    return engine


def _list_curves(
    census: DataFrame, keys: list[str], settings: Settings, totals: list[SeriesTotals], range_rows: int
) -> tuple[Roster, list[Row], str]:
    """Number the largest curves: those that need several ranges, and those worth giving to the Arrow engine."""
    least_rows = {"sql": range_rows + 1, "auto": min(range_rows + 1, ARROW_FROM_CURVE_ROWS), "arrow": 1}[
        settings.engine
    ]
    if max(total.most_rows for total in totals) < least_rows:
        census = census.limit(0)
    # In a comparison a group's curves are equally long, so this order gives them consecutive numbers.
    order = [F.desc("rows"), series.is_overall(settings), *map(F.col, keys)]
    most = max(MOST_LISTED_CURVES // len(settings.score), 1) * len(settings.score)
    largest = collected(census.where(F.col("rows") >= least_rows).orderBy(*order).limit(most))
    table = largest.withColumn("curve", F.monotonically_increasing_id().cast("int"))
    listed = table.select("series", *Slice._fields[:-1], F.lit(1).alias("buckets")).collect()
    roster = Roster(keys, table, is_everyone=len(listed) == sum(total.curves for total in totals))
    return roster, listed, _choose_engine(settings, [row.rows for row in listed])


def _slice_curves(
    observations: DataFrame, roster: Roster, listed: list[Row], settings: Settings, range_rows: int
) -> list[Slice]:
    slices = _as_slices([row for row in listed if row.rows <= range_rows], "curve")
    if large := sum(row.rows > range_rows for row in listed):
        phase("Cutting the large groups into ranges")
        rows = roster.numbered(observations).where(F.col("curve") < large)
        histogram = tallies.histogram(rows, ["curve"], settings)
        slices += _as_slices(_slice_histogram(histogram, "curve", range_rows).collect(), "curve")
    return slices


def _slice_histogram(histogram: DataFrame, curve: str, range_rows: int, pure_buckets: int = 0) -> DataFrame:
    """Join neighbouring buckets into slices, few enough to collect. A full bucket stays alone.

    So does each bucket of a curve that has at most `pure_buckets`, none of them with two scores.
    """
    descending = Window.partitionBy(curve).orderBy(F.desc("bucket"))
    whole = descending.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    through = descending.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    rows, bucket = F.col("rows"), F.col("bucket")
    slice_rows = F.greatest(F.sum(rows).over(whole) / MOST_RANGES, F.lit(range_rows)) / _SLICES_PER_RANGE
    alone = (rows > slice_rows) | (bucket < 0)
    if pure_buckets:
        alone |= ~F.max(tallies.is_mixed()).over(whole) & (F.count(bucket).over(whole) <= pure_buckets)
    placed = histogram.withColumns(
        {"slice": F.floor((F.sum(rows).over(through) - rows) / slice_rows), "alone": F.when(alone, bucket)}
    )
    return tallies.combine(placed, [curve, "slice", "alone"], F.count(bucket).alias("buckets")).drop("slice", "alone")


def _recut(rows: DataFrame, curves: set[int], settings: Settings, range_rows: int) -> list[Slice]:
    """Slice curves that crowd into a bucket at the quantiles of a sample, and count those slices exactly."""
    phase("Splitting crowded scores")
    share = min(1.0, _SAMPLES_PER_SLICE * _SLICES_PER_RANGE / range_rows)
    samples = defaultdict(list)
    for curve, score in rows.select("curve", "score").sample(fraction=share, seed=0).collect():
        samples[curve].append(score)
    stride = max(1, round(share * range_rows / _SLICES_PER_RANGE))
    floors = []
    for curve in sorted(curves):
        # A score that fills half a slice gets one of its own, where its rows can be added up without sorting.
        ties = [score for score, count in Counter(samples[curve]).items() if 2 * count >= stride]
        cuts = {-math.inf, *sorted(samples[curve])[::stride], *ties, *(math.nextafter(tie, math.inf) for tie in ties)}
        floors += [(curve, cut) for cut in sorted(cuts, reverse=True)]
    counted = tallies.tally(locate(rows, floors), ["curve", "range"], settings)
    return _as_slices(counted.withColumn("buckets", F.lit(1)).collect(), "curve")


def _as_slices(found: list[Row], curve: str) -> list[Slice]:
    return [
        Slice(row[curve], row.lowest, row.highest, row.rows, row.pos, row.neg, row.buckets)
        for row in found
        if row.lowest is not None
    ]
