"""The sql engine's reads, in order. The first counts the rows, and each later one must find the same checksum."""

import math
from typing import Any

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_roc._engines.assembling import assembled
from spark_roc._engines.formulas import COLUMN, OPS, merged
from spark_roc._engines.outcome import Outcome, Scratch
from spark_roc._engines.publishing import Draft, score_position
from spark_roc._engines.sql import clustering, counting, curves, placing, planning, pooled_classes, sweeping
from spark_roc._engines.sql.holding import Holder, local_table, unchanged
from spark_roc._engines.sql.pairing import shift_sums
from spark_roc._engines.sql.ranges import Plan
from spark_roc._metrics.cautions import CAUTIONS, caution_terms
from spark_roc._metrics.clusters import error_columns, has_few_clusters
from spark_roc._metrics.comparison import comparison_columns
from spark_roc._metrics.counts import TOTALS, total_terms
from spark_roc._metrics.grid import NO_BUCKET, grid_key, split_bucket
from spark_roc._metrics.group_auc import MEMBER_SUMS, group_auc_columns, member_terms
from spark_roc._metrics.metric import is_defined
from spark_roc._metrics.summary import Summary
from spark_roc._metrics.sweep import Terms
from spark_roc._model.errors import INPUT_CHANGED, SparkRocError
from spark_roc._model.keys import MEMBER, curve_keys, group_keys
from spark_roc._model.progress import phase
from spark_roc._model.schema import bucket_columns, own_keys
from spark_roc._rows.observations import ParsedRows
from spark_roc._rows.unions import union
from spark_roc._rows.validation import validate

_CHECKED = ("checksum", "rows", "rows_dropped")


def measure(rows: ParsedRows, summary: Summary, scratch: Scratch | None) -> Outcome:
    settings, observed = summary.settings, counting.observations(rows)
    run = _Run(summary, scratch, counting.counted(observed, [], settings))
    phase("Counting and checking the rows", reads_input=True)
    if settings.method == "bucket":
        buckets = run.count_buckets(counting.by_bucket(observed, run.keys, settings))
        validate(rows, run.facts)
        run.sweep_buckets(buckets)
    else:
        counts, totals, ranges = run.count(observed, run.keys)
        validate(rows, run.facts)
        plan = planning.plan(observed, run.keys, settings, counts, totals, ranges)
        held = run.sweep(sweeping.sweep_rows(observed, plan, settings), counts)
        if settings.baseline is not None:
            run.compare(rows, plan, held)
        if settings.cluster is not None:
            run.add_up_clusters(rows, plan, held)
        if "micro" in settings.averages:
            phase("Pooling the classes")
            run.keep_micro(run.measure_again(pooled_classes.micro(observed, settings), run.keys, summary.of_micro))
    if settings.within is not None:
        phase(f"Measuring each value of {settings.within!r}")
        run.keep("group_auc", run.member_sums(observed), group_auc_columns(OPS, COLUMN))
    if "ovo" in settings.averages:
        phase("Measuring each pair of classes")
        pairs = run.member_sums(pooled_classes.one_against_one(observed, settings))
        run.keep("pooled_classes", pairs, {"ovo_auc": group_auc_columns(OPS, COLUMN)["auc_mean"]})
    return run.outcome()


def merge(stored: DataFrame, summary: Summary, scratch: Scratch | None) -> Outcome:
    """`stored` has the groups' buckets alone, under their internal names."""
    phase("Adding up the buckets")
    settings = summary.settings
    counts = (F.col(column).alias(count) for column, count in bucket_columns(settings).items())
    buckets = stored.select(*group_keys(settings), *own_keys("buckets", settings)[1:], *counts)
    buckets = counting.with_pooled(buckets.select("*", counting.is_overall(settings)), settings)
    key = split_bucket(OPS, F.col("lowest"), settings.bucket_cuts).cast("bigint")
    buckets = buckets.withColumn("bucket", F.when(F.col("lowest").isNotNull(), key).otherwise(NO_BUCKET))
    checksum = F.when(F.col("lowest").isNotNull(), counting.row_hash(*buckets.columns))
    buckets = buckets.withColumns({"score_position": score_position(settings), "marks": F.lit(0), "checksum": checksum})
    run = _Run(summary, scratch, buckets)
    run.sweep_buckets(run.count_buckets(counting.combined(buckets, [*run.keys, "bucket"])))
    return run.outcome()


class _Run:
    def __init__(self, summary: Summary, scratch: Scratch | None, recounted: DataFrame) -> None:
        self._summary, self._settings, self.keys = summary, summary.settings, curve_keys(summary.settings)
        self._holder, self._recounted = Holder(scratch), recounted
        self.facts: list[dict[str, Any]] = [{} for _ in summary.settings.targets]
        self._checksum: list[int] = []
        # For each table, or part of one: its name, its rows, its columns, and the held tables that it stands on.
        self._parts: list[tuple[str, DataFrame, Terms, tuple[DataFrame, ...]]] = []

    def count(self, observed: DataFrame, keys: list[str]) -> tuple[DataFrame, list[Row], list[Row]]:
        """The counts of each curve, and the totals of each target. Without groups, the same read counts the ranges."""
        if keys[0] == "is_overall" and MEMBER not in keys:
            table = planning.counted_ranges(
                counting.by_bucket(observed, keys, self._settings), keys, planning.RANGE_ROWS
            )
            ranges = table.collect()
            counts = counting.combined(local_table(table.sparkSession, map(Row.asDict, ranges), table.schema), keys)
        else:
            counts, ranges = self._holder.hold(counting.counted(observed, keys, self._settings)), []
        return counts, self._totals(counts, has_copies=pooled_classes.COPY in observed.columns), ranges

    def count_buckets(self, buckets: DataFrame) -> DataFrame:
        held = self._holder.hold(buckets)
        self._totals(counting.combined(held, self.keys))
        return held

    def sweep_buckets(self, buckets: DataFrame) -> None:
        swept = sweeping.sweep_buckets(buckets, self.keys, self._settings)
        self.sweep(swept, counting.combined(buckets, self.keys))
        columns = {column: F.col(count) for column, count in bucket_columns(self._settings).items()}
        columns["bucket_key"] = grid_key(OPS, F.col("bucket"))
        self.keep("buckets", counting.completed(buckets), columns, buckets)
        if "micro" in self._settings.averages:
            pooled = counting.combined(pooled_classes.micro(buckets, self._settings), [*self.keys, "bucket"])
            summary, counts = self._summary.of_micro, counting.combined(pooled, self.keys)
            segments = sweeping.segments(
                sweeping.sweep_buckets(pooled, self.keys, summary.settings), self.keys, summary
            )
            self.keep_micro(curves.combine_segments(segments, counts, self.keys, summary))

    def sweep(self, swept: DataFrame, counts: DataFrame) -> DataFrame:
        phase("Sorting and measuring", reads_input=True)
        settings, summary = self._settings, self._summary
        combined = curves.combine_segments(sweeping.segments(swept, self.keys, summary), counts, self.keys, summary)
        curve_count = sum(facts["curves"] for facts in self.facts)
        held = with_points = self._holder.hold(combined, curve_count)
        if (settings.thinned_points or settings.bands) and self._holder.is_lazy(held):
            held = self._holder.hold(combined.drop("points", "bands"), curve_count)
        self._note_curves(held)
        self.keep("summary", held, summary.finish(OPS, COLUMN))
        if settings.points == "all":
            phase("Listing every threshold")
            listed = sum(facts["points"] for facts in self.facts)
            points = self._holder.hold(curves.all_points(swept, held, self.keys), listed)
            if not self._holder.is_lazy(points) and points.agg(F.sum("checksum")).collect()[0][0]:
                raise SparkRocError(INPUT_CHANGED)
            self.keep("curve", points, curves.curve_columns(settings))
        elif settings.points:
            self.keep("curve", curves.thinned_points(with_points), curves.curve_columns(settings), with_points)
        if settings.at:
            self.keep("operating_points", *curves.operating_points(held, settings), held)
        if settings.bands:
            self.keep("bands", *curves.bands(with_points, settings), with_points)
        return held

    def compare(self, rows: ParsedRows, plan: Plan, held: DataFrame) -> None:
        phase("Pairing the scores")
        # One query for each: Spark's optimizer takes far longer over their union.
        for at in self._settings.challengers:
            sums = self._holder.hold(shift_sums(placing.placed_pairs(rows, plan, at), held, at, self._settings))
            self.keep("comparison", sums, comparison_columns(OPS, COLUMN, self._settings), sums, held)

    def add_up_clusters(self, rows: ParsedRows, plan: Plan, held: DataFrame) -> None:
        phase("Adding up the clusters")
        sums = self._holder.hold(clustering.curve_sums(placing.placed_rows(rows, plan), held, self.keys, False))
        self.keep("cluster_errors", sums, error_columns(OPS, COLUMN, False, self._settings), sums, held)
        few = F.sum(has_few_clusters(OPS, COLUMN)).alias("few_clusters")
        self._note(sums.groupBy("score_position").agg(few).collect())
        for at in self._settings.challengers:
            own = held.where(F.col("score_position") == at)
            sums = self._holder.hold(clustering.curve_sums(placing.placed_pairs(rows, plan, at), own, self.keys, True))
            self.keep("cluster_errors", sums, error_columns(OPS, COLUMN, True, self._settings), sums, held)

    def measure_again(self, observed: DataFrame, keys: list[str], summary: Summary) -> DataFrame:
        """The sums of other curves, of the same rows."""
        if summary.settings.method == "bucket":
            score = F.col("score")
            observed = observed.withColumn(
                "score", F.when(score.isNotNull(), split_bucket(OPS, score, summary.settings.bucket_cuts))
            )
        counts, totals, ranges = self.count(observed, keys)
        plan = planning.plan(observed, keys, summary.settings, counts, totals, ranges)
        segments = sweeping.segments(sweeping.sweep_rows(observed, plan, summary.settings), keys, summary)
        return curves.combine_segments(segments, counts, keys, summary)

    def member_sums(self, observed: DataFrame) -> DataFrame:
        members = self.measure_again(observed, [*self.keys, MEMBER], self._summary.of_members)
        sums = merged(member_terms(OPS, COLUMN) | {"checksum": F.col("checksum")}, MEMBER_SUMS | counting.MERGES)
        return self._checked(members.groupBy(*self.keys).agg(*sums))

    def keep_micro(self, sums: DataFrame) -> None:
        self.keep("pooled_classes", self._checked(sums), self._summary.of_micro.micro_columns(OPS, COLUMN))

    def keep(self, name: str, table: DataFrame, columns: Terms, *sources: DataFrame) -> None:
        """Without `sources`, the table itself is held."""
        self._parts.append((name, table, columns, sources or (table,)))

    def outcome(self) -> Outcome:
        def tables() -> dict[str, DataFrame]:
            return assembled({name: self._draft(name) for name in dict.fromkeys(names)}, self._settings)

        names = [name for name, *_ in self._parts]
        is_lazy = any(self._holder.is_lazy(held) for *_, sources in self._parts for held in sources)
        return Outcome(self.facts, tables, self._checksum, is_lazy)

    def _checked(self, sums: DataFrame) -> DataFrame:
        held = self._holder.hold(sums)
        if not self._holder.is_lazy(held):
            self._expect([held.agg(F.sum("checksum")).collect()[0][0] or 0])
        return held

    def _draft(self, name: str) -> Draft:
        parts = [part[1:] for part in self._parts if part[0] == name]
        sources = [held for *_, own in parts for held in own]
        is_collected = all(map(self._holder.is_collected, sources))
        rows = union([Draft.of(name, table, columns, self._settings, is_collected).rows for table, columns, _ in parts])
        if any(map(self._holder.is_lazy, sources)):
            sums = self._recounted.agg(*(F.coalesce(F.sum(total), F.lit(0)).alias(total) for total in _CHECKED))
            check = sums.where(
                unchanged(F.array(*_CHECKED) == F.array(*map(F.lit, self._checksum)).cast("array<bigint>"))
            )
            rows = rows.crossJoin(F.broadcast(check.select(F.lit(True).alias("is_checked")))).drop("is_checked")
        return Draft(rows.coalesce(1) if is_collected and len(parts) > 1 else rows, is_collected)

    def _totals(self, counts: DataFrame, has_copies: bool = False) -> list[Row]:
        terms = total_terms(OPS, COLUMN) | {"marks": F.col("marks"), "checksum": F.col("checksum"), "curves": 1.0}
        if "unlabelled" in counts.columns:
            terms["unlabelled"] = F.when(~F.col("is_overall"), F.col("unlabelled"))
        sums = merged(terms, TOTALS | counting.MERGES | CAUTIONS)
        totals = counts.groupBy("score_position").agg(*sums, F.max("rows").alias("most_rows")).collect()
        self._expect([sum(total[name] or 0 for total in totals) for name in _CHECKED[: 1 if has_copies else None]])
        if not any(self.facts):
            self._note(totals)
        return totals

    def _note_curves(self, held: DataFrame) -> None:
        figures = {"figure": self._summary.figure(OPS, COLUMN), "positives": "positives", "negatives": "negatives"}
        sums = merged(caution_terms(OPS, COLUMN, self._settings), CAUTIONS)
        sums += [F.max(figure).alias(name) for name, figure in figures.items()]
        sums.append(F.sum(F.when(is_defined(COLUMN), F.col("thresholds")).otherwise(0.0)).alias("points"))
        found = held.groupBy("score_position").agg(*sums, *(F.sum(name).alias(name) for name in _CHECKED)).collect()
        self._expect([sum(row[name] or 0 for row in found) for name in _CHECKED])
        self._note(found)

    def _expect(self, checksum: list[int]) -> None:
        """The first totals are the measure for all later ones, of which some know only the rows with weight."""
        self._checksum = self._checksum or checksum
        if checksum != self._checksum[: len(checksum)]:
            raise SparkRocError(INPUT_CHANGED)

    def _note(self, rows: list[Row]) -> None:
        for row in rows:
            self.facts[row.score_position] |= {name: math.nan if v is None else v for name, v in row.asDict().items()}
