"""The packed engine, on the driver: two `mapInArrow` passes with a shuffle of packed rows between them."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from pyspark import cloudpickle
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._engines import kernels
from spark_roc._engines.packing import PACKED_SCHEMA
from spark_roc._metrics.reduction import POINT, Reduction
from spark_roc._stages.ranges import Plan

# The workers' code travels with the job, so executors need NumPy and pyarrow but not this package.
cloudpickle.register_pickle_by_value(sys.modules["spark_roc"])  # type: ignore[no-untyped-call]

TASK_ROWS = 2_000_000


def segments(numbered: DataFrame, plan: Plan, reduction: Reduction) -> DataFrame:
    packed = pack(numbered, ["score"], plan, reduction, kernels.pack_rows)
    return finish(packed, plan, reduction, kernels.reduce_ranges, kernels.segment_columns(reduction))


def thresholds(numbered: DataFrame, plan: Plan, reduction: Reduction) -> DataFrame:
    packed = pack(numbered, ["score"], plan, reduction, kernels.pack_rows)
    return finish(packed, plan, reduction, kernels.list_thresholds, [*POINT, "positives", "negatives"])


def pack(
    numbered: DataFrame, scores: list[str], plan: Plan, reduction: Reduction, kernel: Callable[..., Any]
) -> DataFrame:
    """Turning rows into Arrow batches is the costliest step, so Python gets as few columns as will do."""
    classes = [F.col("pos"), F.col("neg")] if reduction.weighted else [(F.col("pos") > 0).alias("is_positive")]
    curve = [F.col("curve").cast("short")] if plan.ranges[-1].curve > 0 else []
    rows = numbered.where(F.col("curve").isNotNull()).select(*scores, *classes, *curve)
    return rows.mapInArrow(partial(kernel, ranges=plan.ranges, reduction=reduction), PACKED_SCHEMA)


def by_range(packed: DataFrame, plan: Plan, reduction: Reduction, kernel: Callable[..., Any], schema: str) -> DataFrame:
    # Spark may hand Python a whole partition as one batch, so partitions must stay small as the input grows.
    tasks = sum(min(part.rows, plan.range_rows) for part in plan.ranges) // TASK_ROWS + 1
    gathered = packed.repartition(tasks, "range").sortWithinPartitions("range")
    return gathered.mapInArrow(partial(kernel, ranges=plan.ranges, reduction=reduction), schema)


def finish(
    packed: DataFrame, plan: Plan, reduction: Reduction, kernel: Callable[..., Any], doubles: list[str]
) -> DataFrame:
    schema = ", ".join(["curve int", *(f"{name} double" for name in doubles)])
    return plan.roster.named(by_range(packed, plan, reduction, kernel, schema))
