"""One interface over the engines: a sweep that can be reduced to segments, or listed threshold by threshold."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._engines import arrow, sql
from spark_roc._metrics.reduction import POINT, Reduction
from spark_roc._stages.observations import has_weight
from spark_roc._stages.ranges import Plan
from spark_roc._stages.unions import union


@dataclass(frozen=True)
class Sorted:
    keys: list[str]
    reduction: Reduction
    by_windows: DataFrame | None  # the sweep of the curves that the sql engine takes
    by_arrow: tuple[DataFrame, Plan] | None = None

    def segments(self, sign: Column) -> DataFrame:
        parts = [arrow.segments(*self.by_arrow, self.reduction)] if self.by_arrow else []
        if self.by_windows is not None:
            parts.append(sql.reduce_sweep(self.by_windows, self.keys, self.reduction, sign))
        return union(parts)

    def thresholds(self) -> DataFrame:
        parts = [arrow.thresholds(*self.by_arrow, self.reduction)] if self.by_arrow else []
        if self.by_windows is not None:
            parts.append(self.by_windows.select(*self.keys, *POINT, "positives", "negatives"))
        return union(parts)


def sort_tallies(buckets: DataFrame, keys: list[str], reduction: Reduction) -> Sorted:
    return Sorted(keys, reduction, sql.sweep_tallies(buckets, keys, reduction))


def sort_rows(observations: DataFrame, plan: Plan, reduction: Reduction) -> Sorted:
    keys, rows = plan.roster.keys, observations.where(has_weight(reduction.weighted))
    if plan.engine == "sql":
        is_cut = len(plan.ranges) > len({part.curve for part in plan.ranges}) or plan.has_huge_tie
        return Sorted(keys, reduction, sql.sweep_rows(rows, keys, reduction, plan if is_cut else None))
    numbered = plan.roster.numbered(rows)
    small_curves = numbered.where(F.col("curve").isNull())
    by_windows = None if plan.roster.is_everyone else sql.sweep_rows(small_curves, keys, reduction, plan=None)
    return Sorted(keys, reduction, by_windows, (numbered, plan))
