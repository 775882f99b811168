"""Ranges: stretches of a curve's scores that one task can sort, each knowing the counts above it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._stages.holding import local_table


class Slice(NamedTuple):
    """A tally of neighbouring scores, as the driver sees it."""

    curve: int
    lowest: float
    highest: float
    rows: int
    pos: float
    neg: float
    buckets: int = 1  # so at least this many distinct scores

    def joined(self, lower: "Slice") -> "Slice":
        rows, buckets = self.rows + lower.rows, self.buckets + lower.buckets
        return Slice(self.curve, lower.lowest, self.highest, rows, self.pos + lower.pos, self.neg + lower.neg, buckets)


class Range(NamedTuple):
    range: int  # ranges are numbered by curve, then from the highest scores down
    curve: int
    sign: float
    lowest: float
    rows: int
    is_tie: bool  # all its rows have one score
    planned_pos: float
    planned_neg: float
    tp_above: float
    fp_above: float
    tp_end: float
    fp_end: float
    positives: float
    negatives: float
    known_thresholds: int  # the whole curve has at least this many


def build_ranges(slices: Iterable[Slice], signs: dict[int, float], range_rows: int) -> list[Range]:
    ranges: list[Range] = []
    for curve, own in groupby(sorted(slices, key=lambda part: (part.curve, -part.lowest)), lambda part: part.curve):
        parts: list[Slice] = []
        for part in own:
            if parts and parts[-1].rows + part.rows <= range_rows:
                parts[-1] = parts[-1].joined(part)
            else:
                parts.append(part)
        tp = list(accumulate((part.pos for part in parts), initial=0.0))
        fp = list(accumulate((part.neg for part in parts), initial=0.0))
        known_thresholds = sum(part.buckets for part in parts)
        ranges += [
            Range(
                range=len(ranges) + at,
                curve=curve,
                sign=signs[curve],
                lowest=part.lowest,
                rows=part.rows,
                is_tie=part.lowest == part.highest,
                planned_pos=part.pos,
                planned_neg=part.neg,
                tp_above=tp[at],
                fp_above=fp[at],
                tp_end=tp[at + 1],
                fp_end=fp[at + 1],
                positives=tp[-1],
                negatives=fp[-1],
                known_thresholds=known_thresholds,
            )
            for at, part in enumerate(parts)
        ]
    return ranges


@dataclass(frozen=True)
class Roster:
    """The curves that the driver knows by number. The others are small, and each is one range with no offset."""

    keys: list[str]
    table: DataFrame | None = None  # keys and `curve`; without groups, the series is the number
    is_everyone: bool = True

    def numbered(self, observations: DataFrame) -> DataFrame:
        """Adds `curve`, which is null for a curve that is not on the roster."""
        if self.table is None:
            return observations.withColumn("curve", F.col("series"))
        theirs = [f"listed_{key}" for key in self.keys]
        table = self.table.select(*self.keys, "curve").toDF(*theirs, "curve")
        same_curve = [F.col(key).eqNullSafe(F.col(other)) for key, other in zip(self.keys, theirs, strict=True)]
        return observations.join(F.broadcast(table), same_curve, "left").drop(*theirs)

    def named(self, numbered: DataFrame) -> DataFrame:
        """Replaces `curve` with the curve's keys."""
        if self.table is None:
            return numbered.withColumnRenamed("curve", "series")
        return numbered.join(F.broadcast(self.table.select(*self.keys, "curve")), "curve", "left").drop("curve")


@dataclass(frozen=True)
class Plan:
    roster: Roster
    ranges: list[Range]
    engine: str
    range_rows: int

    @property
    def has_huge_tie(self) -> bool:
        return any(part.is_tie and part.rows > 4 * self.range_rows for part in self.ranges)

    def located(self, numbered: DataFrame, score: str = "score") -> DataFrame:
        return locate(numbered, [(part.curve, part.lowest) for part in self.ranges], score)

    def with_offsets(self, located: DataFrame, *names: str) -> DataFrame:
        """Adds these fields of each row's range, null for rows outside the plan."""
        fields = ("range", *names)
        types = {int: "bigint", float: "double", bool: "boolean"}
        schema = ", ".join(f"{name}: {types[Range.__annotations__[name]]}" for name in fields)
        rows = ({name: getattr(part, name) for name in fields} for part in self.ranges)
        return located.join(F.broadcast(local_table(located.sparkSession, rows, schema)), "range", "left")


def locate(numbered: DataFrame, floors: list[tuple[int, float]], score: str = "score") -> DataFrame:
    """Adds `range`: the position in `floors` of the first (curve, lowest score) that the row reaches.

    The boundaries are explicit because repartitionByRange samples new ones at each action. The binary search is
    unrolled into one projection per step, which Spark compiles.
    """
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for position, (curve, _) in enumerate(floors):
        first.setdefault(curve, position)
        last[curve] = position

    def look_up(values: list[int | None] | list[float], kind: str, index: str) -> Column:
        return F.get(F.from_json(F.lit(json.dumps(values)), f"array<{kind}>"), F.col(index))

    curves = range(max(first, default=0) + 1)
    searched = numbered.withColumns(
        {
            "range": look_up([first.get(curve) for curve in curves], "int", "curve"),
            "last_range": look_up([last.get(curve) for curve in curves], "int", "curve"),
        }
    )
    steps = max((last[curve] - first[curve] for curve in first), default=0).bit_length()
    for step in (1 << power for power in reversed(range(steps))):
        floor_before_probe = look_up([lowest for _, lowest in floors[step - 1 :]], "double", "range")
        lies_beyond = (F.col("range") + step <= F.col("last_range")) & (F.col(score) < floor_before_probe)
        searched = searched.withColumn("range", F.col("range") + F.when(lies_beyond, step).otherwise(0))
    return searched.drop("last_range")
