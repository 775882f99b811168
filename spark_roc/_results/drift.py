"""A result against a reference: the table `drift`."""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.formulas import COLUMN, OPS
from spark_roc._engines.outcome import Scratch
from spark_roc._engines.publishing import with_public_names
from spark_roc._engines.sql.holding import Holder
from spark_roc._metrics.drift import drift_columns
from spark_roc._model.errors import SparkRocError, warn
from spark_roc._model.keys import tag_keys
from spark_roc._model.schema import in_stored_order
from spark_roc._model.texts import listed
from spark_roc._results.faults import naming_replaced_result
from spark_roc._results.likeness import what_is_counted
from spark_roc._results.locating import tag_table
from spark_roc._results.matching import Matching, same
from spark_roc._results.result import Result
from spark_roc._results.stability import psi_table
from spark_roc._rows.unions import union


def with_drift(result: Result, reference: Result, scratch: Scratch | None = None) -> Result:
    result.require_told_apart()
    matching = Matching.of(result, reference)
    _warn_of_differences(result, reference)
    with naming_replaced_result():
        require_each_curve_once(reference)
        holder = Holder(scratch)
        held = holder.hold(_drift(result, reference, matching))
    if holder.is_collected(held):
        held = held.sortWithinPartitions(*tag_keys(result.settings), F.desc("is_overall"), *matching.keys)
    tables = result.tables | {"drift": with_public_names("drift", held, result.settings)}
    return replace(result, tables=tables, inputs=(*result.inputs, *reference.inputs), reference=reference.runs)


def require_each_curve_once(reference: Result) -> None:
    if len(reference.runs) > 1:
        own = Matching.of(reference, reference)
        if not own.theirs(reference, "summary").groupBy(*own.reference_keys).count().where("count > 1").isEmpty():
            raise SparkRocError(
                f"The reference is {len(reference.runs):,} results, and holds a curve twice. Give one of them, or "
                "merge them into one."
            )


def _drift(result: Result, reference: Result, matching: Matching) -> DataFrame:
    settings, figures = result.settings, {name: F.col(name) for name in ("auc", "auc_se")}
    own = matching.own(result, "summary", **figures)
    tables = (psi_table(part, theirs, matching) for part in result.parts for theirs in reference.parts)
    # Stacked rather than joined, which would need care for null keys.
    rows = union([own.withColumn("psi", F.lit(None).cast("double")), *(each for each in tables if each is not None)])
    own = rows.groupBy(*matching.keys).agg(*(F.max(name).alias(name) for name in (*figures, "psi")))

    # A curve that only the reference has is missing from each run, and so gets a row under each run's tags.
    tags = tag_keys(settings)
    runs = tag_table(own.sparkSession, {run.id: run.tags for run in result.runs}, "run_id").drop("run_id").distinct()
    theirs = matching.theirs(reference, "summary", **figures)
    theirs = theirs.crossJoin(runs.toDF(*(f"reference_{key}" for key in tags))) if tags else theirs
    both = [*tags, *matching.matched]
    keys = {key: F.coalesce(key, f"reference_{key}") if key in both else F.col(key) for key in matching.keys}
    keys["is_overall"] = F.coalesce(keys["is_overall"], F.lit(False))
    columns = keys | in_stored_order("drift", drift_columns(OPS, COLUMN, settings))
    return own.join(theirs, same(both), "full").select(*(value.alias(name) for name, value in columns.items()))


def _warn_of_differences(result: Result, reference: Result) -> None:
    own, theirs = result.settings, reference.settings
    shared = set(own.score) & set(theirs.score)
    if unmatched := [name for name in own.score if name not in shared]:
        warn(
            f"Curves match by their score column, and the reference has only {listed(theirs.score)}, so nothing stands "
            f"against {listed(unmatched)}. Give the scores one name, with an alias or --column."
        )
    if own.overall and theirs.group_by and not theirs.overall:
        warn("The reference has no pooled curve, so nothing stands against the result's. Give it overall=True.")
    meanings = list(map(what_is_counted, (own, theirs)))
    different = [name for name, value in meanings[0].items() if value != meanings[1][name]]
    if different and not (result.is_empty or reference.is_empty):
        warn(f"The result and its reference differ in {listed(different)}, which may explain a difference too.")
