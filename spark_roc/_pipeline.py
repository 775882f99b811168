"""The whole way from scored rows to result tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from spark_roc._engines.arrow import engine as arrow
from spark_roc._engines.assembling import empty_tables
from spark_roc._engines.outcome import Engine, Outcome, Scratch, naming_changed_input
from spark_roc._engines.sql import engine as sql
from spark_roc._metrics.cautions import cautions, class_cautions
from spark_roc._metrics.summary import Summary
from spark_roc._model.errors import INPUT_CHANGED, NoRowsError, SparkRocError, warn
from spark_roc._model.progress import log
from spark_roc._model.settings import Settings
from spark_roc._rows.classes import with_score_layout
from spark_roc._rows.observations import ParsedRows, parse_rows
from spark_roc._rows.validation import refuse_rounded_ties


@dataclass(frozen=True)
class Measured:
    settings: Settings  # with what only the columns could tell
    outcome: Outcome
    # Set if a table is too large to collect and had no scratch: computes all tables again, into the given one.
    recompute: Callable[[Scratch], dict[str, DataFrame]] | None

    @property
    def rows_unlabelled(self) -> int:
        """Of the dropped rows. With trials, the label is a count and has no mark."""
        first = self.outcome.facts[0] if self.outcome.facts and self.settings.trials is None else {}
        return int(first.get("unlabelled", 0))


def measure_rows(df: DataFrame, summary: Summary, scratch: Scratch | None) -> Measured:
    summary = replace(summary, settings=with_score_layout(df, summary.settings).with_bucket_cuts())
    rows = parse_rows(df, summary.settings)
    engine = _choose_engine(rows)

    def run(folder: Scratch | None) -> Outcome:
        outcome = engine(rows, summary, folder)
        refuse_rounded_ties(rows, outcome.facts)
        return outcome

    try:
        return _measure(run, summary, scratch)
    except NoRowsError as error:
        types = list(rows.key_types.values())[: len(summary.settings.group_by)]
        return measure_if_allowed(error, df.sparkSession, summary.settings, types)


def measure_if_allowed(
    error: NoRowsError, spark: SparkSession, settings: Settings, group_types: list[T.DataType]
) -> Measured:
    if not settings.allow_empty:
        raise error
    warn(f"{error.cause} The result is empty.")
    return measure_nothing(spark, settings, group_types)


def measure_nothing(spark: SparkSession, settings: Settings, group_types: list[T.DataType]) -> Measured:
    return Measured(settings, Outcome([], partial(empty_tables, spark, settings, group_types), None), None)


def measure_buckets(buckets: DataFrame, settings: Settings, scratch: Scratch | None) -> Measured:
    """From the `buckets` tables of earlier results, as one."""
    summary = Summary(settings)
    return _measure(partial(sql.merge, buckets, summary), summary, scratch)


def _choose_engine(rows: ParsedRows) -> Engine:
    asked = rows.settings.engine
    if asked != "sql" and (key := arrow.ungroupable_key(rows)):
        name, reason = "sql", f"because only Spark can group values of the type of {key!r}"
    elif asked == "sql":
        name, reason = asked, "as asked"
    elif fault := arrow.probe(rows.observations.sparkSession):
        name, reason = "sql", f"because mapInArrow fails here: {fault}"
    else:
        name, reason = "arrow", "because the executors can run mapInArrow"
    log.info("engine: %s, %s", name, reason)
    return arrow.measure if name == "arrow" else sql.measure


def _measure(run: Callable[[Scratch | None], Outcome], summary: Summary, scratch: Scratch | None) -> Measured:
    with naming_changed_input():
        outcome = run(scratch)
    settings = summary.settings
    for caution in class_cautions(outcome.facts, settings):
        warn(caution)
    for target, facts in sorted(zip(settings.targets, outcome.facts, strict=True)):
        for caution in cautions(target, facts, settings, summary.has_interval):
            warn(caution)

    def recompute(folder: Scratch) -> dict[str, DataFrame]:
        with naming_changed_input():
            again = run(folder)
        if again.checksum != outcome.checksum:
            raise SparkRocError(INPUT_CHANGED)
        return again.tables()

    return Measured(settings, outcome, recompute if outcome.is_lazy else None)
