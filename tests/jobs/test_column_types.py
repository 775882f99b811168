"""Columns of types that Spark lacks, or that differ from file to file."""

import io
from datetime import UTC, datetime, time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

from tests.jobs.conftest import outcome
from tests.support import R

SCORES, LABELS = map(list, zip(*R, strict=True))
WHOLE = (8, 0, 25 / 32)
NOON = 1_772_366_400 * 10**9  # of 1 March 2026, in nanoseconds


def parquet(rows=slice(None), **columns):
    file = io.BytesIO()
    pq.write_table(pa.table({"score": SCORES, "label": LABELS} | columns)[rows], file)
    return file.getvalue()


def constant(value, kind):
    return pa.array([value] * len(R), kind)


@pytest.mark.parametrize("engine", ["arrow", "sql"])
def test_files_of_different_types_give_the_result_of_the_rows_together(evaluate, engine):
    """Eighths are the same number in every precision."""
    eighths = np.array([7, 6, 6, 4, 3, 3, 3, 1]) / 8
    files = {
        "a.parquet": parquet(slice(2), score=eighths.astype("float16"), at=constant(NOON, pa.timestamp("ns"))),
        "b.parquet": parquet(slice(2, 5), score=eighths.astype("float32"), label=np.array(LABELS, bool), at=LABELS),
        "c.parquet": parquet(slice(5, 8), score=eighths, label=np.array(LABELS, float)),
    }
    done = evaluate(files, "--engine", engine, "--points", "all")
    assert (outcome(done), f"engine: {engine}" in done.err) == ([WHOLE], True)
    assert list(done.table("curve")["threshold"]) == [np.inf, *np.unique(eighths)[::-1]]


def test_every_float16_is_read_as_numpy_reads_it(evaluate):
    scores = np.arange(1 << 16, dtype="uint16").view("float16")
    done = evaluate(
        {"a.parquet": parquet(score=scores, label=np.arange(1 << 16) % 2)}, "--points=all", "--invalid=drop"
    )
    assert list(done.table("curve")["threshold"][1:]) == list(np.unique(scores[~np.isnan(scores)])[::-1])


def test_times_as_groups_keep_their_last_digit(evaluate):
    def file(step):
        return parquet(
            plain=constant(NOON, pa.timestamp("ns")),
            zoned=constant(NOON, pa.timestamp("ns", "Asia/Tokyo")),
            fine=constant(NOON + step, pa.timestamp("ns")),
            inner=constant({"at": time(9, 30), "other": 1}, pa.struct([("at", pa.time64("us")), ("other", pa.int8())])),
        )

    groups = ["plain", "zoned", "fine", "inner.at"]
    done = evaluate({"a.parquet": file(-1), "b.parquet": file(1)}, "--group-by", *groups, "--where", "year(plain) > 0")
    assert outcome(done) == [WHOLE] * 2
    summary, noon = done.table("summary"), datetime(2026, 3, 1, 12)
    assert list(summary["fine"]) == ["2026-03-01 11:59:59.999999999", "2026-03-01 12:00:00.000000001"]
    assert (summary["plain"][0], summary["inner.at"][0]) == (noon, "09:30:00")
    assert pd.to_datetime(summary["zoned"], utc=True)[0] == noon.replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("other", "flags", "message"),
    [
        ({"id": constant("7", pa.string())}, ["--group-by=id"], "No type holds all its values"),
        ({"id": constant(2**60 + 1, pa.int64())}, ["--group-by=id"], "No type holds all its values"),
        ({"id": constant("7", pa.string())}, ["--score=scroe"], "The columns are: 'label', 'score', 'id'"),
    ],
)
def test_types_that_cannot_be_joined_are_named(evaluate, other, flags, message):
    files = {"a.parquet": parquet(id=constant(7.0, pa.float64())), "b.parquet": parquet(**other)}
    assert message in evaluate(files, *flags).error


def test_sparks_own_files_keep_their_vectors_and_times(spark, evaluate, tmp_path):
    rows = [(Vectors.dense(1 - score, score), label, datetime(2026, 3, 1)) for score, label in R]
    for part, unused in ((rows[:4], 7), (rows[4:], "x")):
        frame = spark.createDataFrame(part, ["score", "label", "at"]).withColumn("id", F.lit(unused))
        frame.write.mode("append").partitionBy("label").parquet(str(tmp_path / "in put"))
    done = evaluate({"_common_metadata": parquet()}, "--group-by=at")
    assert (outcome(done), "by their own types" in done.err) == ([WHOLE], True)
