"""The Arrow engine on the driver: look at the first rows, plan, run the steps, and hold what comes back."""

import math
import sys
from dataclasses import replace
from functools import partial
from weakref import WeakSet

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_roc._engines.arrow import holding
from spark_roc._engines.arrow.feed import Feed, key_codings
from spark_roc._engines.arrow.holding import Held
from spark_roc._engines.arrow.parquet_feed import ParquetFeed
from spark_roc._engines.arrow.rows import PIECE_ROWS, map_partitions, shuffled
from spark_roc._engines.assembling import assembled
from spark_roc._engines.outcome import Outcome, Scratch
from spark_roc._kernels.facts import Facts
from spark_roc._kernels.families import families
from spark_roc._kernels.pieces import ROW_COLUMNS, as_rows, from_rows
from spark_roc._kernels.steps import MOST_PARTS, Run
from spark_roc._metrics.summary import Summary
from spark_roc._model.errors import INPUT_CHANGED, ShortcutError, SparkRocError
from spark_roc._model.progress import log, phase
from spark_roc._model.schema import tables_measured
from spark_roc._rows.observations import ParsedRows
from spark_roc._rows.validation import validate, validate_so_far

# The workers' code travels with the job, so executors need NumPy and pyarrow but not this package.
cloudpickle.register_pickle_by_value(sys.modules["spark_roc"])  # type: ignore[no-untyped-call]

# What a range or shard should hold, and what it may. Sweeping takes about eight times as much memory.
PART_BYTES, MOST_PART_BYTES = 16 << 20, 64 << 20
LEAST_PARTS, MOST_GUESSED_PARTS = 32, 2048
_LEAST_BUCKET_SAVING = 4  # how many times smaller a flush becomes in buckets
_SAMPLES_PER_PART, _MOST_SAMPLE_BYTES = 64, 16 << 20

_probed: WeakSet[SparkSession] = WeakSet()


def measure(rows: ParsedRows, summary: Summary, scratch: Scratch | None) -> Outcome:
    reason = "as asked"
    if rows.settings.feed == "auto":
        try:
            feed = ParquetFeed(rows)
            log.info("feed: parquet, because the input is plain Parquet files that the workers can read")
            return _measure(rows, feed, summary, scratch)
        except ShortcutError as error:
            reason = f"because {error}"
    log.info("feed: spark, %s", reason)
    return _measure(rows, Feed(rows), summary, scratch)


def _measure(rows: ParsedRows, feed: Feed, summary: Summary, scratch: Scratch | None) -> Outcome:
    settings = summary.settings
    phase("Checking the first rows")
    first, is_whole = feed.first_rows()
    held = Held(Run.in_one_shard(summary).locally([first]))
    if is_whole and sum(len(piece.body) for piece in held.pieces) <= holding.MOST_BYTES:
        log.info("all %s rows are among the first, so the driver measures them", f"{first.num_rows:,}")
    else:
        validate_so_far(rows, held.facts(settings.target_count).by_score)
        held = _sorted(first, feed, summary, scratch)
    facts = held.facts(settings.target_count)
    for total in facts.by_score:
        counted = total.get("rows", 0) + total.get("rows_dropped", 0)
        if counted != (read := facts.input_rows * (1 + settings.overall)):
            raise RuntimeError(f"The curves hold {counted:,.0f} rows of {read:,}. This is a fault in spark-roc.")
    validate(rows, facts.by_score)

    def tables() -> dict[str, DataFrame]:
        return assembled({name: held.table(name, feed, settings) for name in tables_measured(settings)}, settings)

    return Outcome(facts.by_score, tables, facts.checksum, held.is_lazy)


def _sorted(first: pa.RecordBatch, feed: Feed, summary: Summary, scratch: Scratch | None) -> Held:
    settings = summary.settings
    # A family holds one of the scores, and the keys.
    family_bytes = feed.estimated_bytes() / max(settings.target_count / 2, 1)
    parts = max(math.ceil(family_bytes / PART_BYTES), LEAST_PARTS // len(families(settings)))
    if settings.method == "bucket" and not settings.group_columns:
        parts //= _LEAST_BUCKET_SAVING
    run = Run.planned(summary, first, min(max(parts, 2), MOST_GUESSED_PARTS), MOST_PART_BYTES)
    held, facts = _run(run, feed, scratch)
    if facts.is_too_large:
        phase("Sampling all rows, since a range or shard proved too large", reads_input=True)
        size = max(score["bytes"] for score in facts.by_score)
        parts = min(math.ceil(size / PART_BYTES), MOST_PARTS)
        # Ties say nothing of where to cut, so what counts is the rows that were left once they had collapsed.
        share = parts * _SAMPLES_PER_PART / min(size / 8, facts.input_rows)
        sample = feed.sample(min(share, _MOST_SAMPLE_BYTES / facts.by_score[0]["input_bytes"]))
        run = Run.planned(summary, sample, parts, None)
        held, facts = _run(run, feed, scratch)
    if not facts.is_one_input:
        raise SparkRocError(INPUT_CHANGED)
    if held.rest is not None or all(map(held.has, tables_measured(settings))):
        return held
    log.info("some tables are too large to collect and there is no scratch, so using them reads the input again")
    return replace(held, rest=_steps(replace(run, most_bytes=None, checksum=facts.checksum), feed), is_lazy=True)


def ungroupable_key(rows: ParsedRows) -> str | None:
    """The name of a column that the kernels cannot group by."""
    codings = zip(rows.settings.group_columns, key_codings(rows).values(), strict=True)
    return next((name for name, coding in codings if coding is None), None)


def probe(spark: SparkSession) -> str | None:
    """Why the executors cannot run the kernels, if they cannot. A failure may pass, so only success is remembered."""
    if spark not in _probed:
        try:
            _seed(spark).mapInArrow(lambda batches: as_rows(from_rows(batches)), PIECE_ROWS).collect()
        except Exception as error:  # the cause may lie in the driver's packages, the JVM or a worker
            causes = [line.strip() for line in str(error).splitlines() if "Error:" in line or "Exception:" in line]
            return (causes[0] if causes else str(error).strip().partition("\n")[0])[-300:]
        _probed.add(spark)
    return None


def _run(run: Run, feed: Feed, scratch: Scratch | None) -> tuple[Held, Facts]:
    phase("Sorting and measuring", reads_input=True)
    settings, routes = run.summary.settings, run.routes.values()
    log.info("%d ranges and %d shards", sum(each.ranges for each in routes), sum(each.shards for each in routes))
    points = math.inf if settings.points == "all" else settings.points * settings.target_count
    is_small = not settings.group_by and settings.method == "exact" and points * 100 < holding.MOST_BYTES
    pieces = _steps(run, feed)
    held = Held.collect(pieces) if scratch is None or is_small else Held.collect_from_scratch(scratch.keep(pieces))
    feed.check_all_read(facts := held.facts(settings.target_count))
    return held, facts


def _steps(run: Run, feed: Feed) -> DataFrame:
    pieces = feed.pieces(partial(run.on_executor, None))
    if run.checksum is not None:
        # Even if the input has lost all its rows, some worker must be there to miss them.
        pieces = pieces.unionByName(_seed(pieces.sparkSession))
    for kind in run.steps:
        pieces = map_partitions(shuffled(pieces), partial(run.on_executor, kind))
    return pieces


def _seed(spark: SparkSession) -> DataFrame:
    """One empty piece for the first address."""
    values = (F.lit("" if kind == "binary" else 0).cast(kind).alias(name) for name, kind in ROW_COLUMNS.items())
    return spark.range(1, numPartitions=1).select(*values)
