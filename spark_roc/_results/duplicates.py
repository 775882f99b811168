"""Noticing that two results were made from the same rows, which a merge would count twice."""

import hashlib
from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._model.errors import SparkRocError
from spark_roc._model.schema import group_names, own_keys, public_names
from spark_roc._model.tags import shown
from spark_roc._results.result import Result, Run
from spark_roc._rows.columns import quoted
from spark_roc._rows.unions import union

# Untagged results with fewer buckets can be equal by chance, as two small batches can.
_MIN_UNTAGGED_BUCKETS = 100
# No weighted sum is among these, since its last digits differ from run to run.
_EXACT_COUNTS = ("bucket_key", "bucket_lowest", "bucket_highest", "rows", "bucket_positive_rows")


def require_distinct_rows(parts: Sequence[Result]) -> tuple[str, ...]:
    """Returns a checksum of the tags and rows of each run, and of each run that was merged into one of them."""
    sums = union(list(map(_hash_buckets, parts))).groupBy("run_id").agg(F.sum("hash"), F.count("hash")).collect()
    hashes = {run_id: (total, buckets) for run_id, total, buckets in sums}
    seen: dict[str, Run] = {}
    for run in (run for part in parts for run in part.runs):
        total, buckets = hashes.get(run.id, (0, 0))
        own = hashlib.sha256(repr((sorted(map(tuple, run.tags)), total, buckets)).encode()).hexdigest()[:16]
        for checksum in (*run.source_checksums, *([own] if run.tags or buckets >= _MIN_UNTAGGED_BUCKETS else [])):
            if (other := seen.setdefault(checksum, run)) is not run:
                raise SparkRocError(
                    f"The results {_name_run(other)} and {_name_run(run)} hold the same rows under the same tags, so "
                    "those would count twice. Give one of them. If the rows only look alike, tag them apart."
                )
    return tuple(seen)


def _hash_buckets(part: Result) -> DataFrame:
    table, public = part.stored_buckets, public_names(part.settings)
    if table is None:
        table = part.tables["buckets"].withColumn("run_id", F.lit(part.run.id))
    names = [*group_names(part.settings), *(public[name] for name in own_keys("buckets", part.settings))]
    # Spark's hash passes over a null, which would make (a, null) equal (null, a).
    keys = (F.coalesce(quoted(name).cast("string"), F.lit("\0")) for name in names)
    row_hash = F.shiftright(F.xxhash64(*keys, *_EXACT_COUNTS), 32)  # short enough to add up in a bigint
    return table.where(~F.col("is_overall")).select("run_id", row_hash.alias("hash"))


def _name_run(run: Run) -> str:
    return (run.folder or run.id) + (f" ({shown(run.tags)})" if run.tags else "")
