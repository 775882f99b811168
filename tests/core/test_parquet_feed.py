"""When the workers read Parquet themselves, on every kind of Spark. tests/feeds has the files of many writers."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F
from sklearn.metrics import roc_auc_score

from spark_roc import evaluate, roc_auc
from spark_roc._config.messages import ShortcutError
from spark_roc._config.settings import Settings
from spark_roc._engines.arrow.parquet.feed import find_plain_files
from spark_roc._rows.observations import parse_rows
from tests.support import close, one_by

pytestmark = pytest.mark.usefixtures("small_files")
RANDOM = np.random.default_rng(7)
LABELS = (RANDOM.random(6000) < 0.02).astype(np.int32)
SCORES = RANDOM.normal(LABELS)
DAYS = {"a%2Fb c": "a/b c", "01": "01", "__HIVE_DEFAULT_PARTITION__": None}


@pytest.fixture
def folder(tmp_path):
    for position, day in enumerate(DAYS):
        (tmp_path / f"my rows/day={day}").mkdir(parents=True)
        table = pa.table({"label": LABELS[position::3], "score": SCORES[position::3]})
        pq.write_table(table, tmp_path / f"my rows/day={day}/0.parquet", row_group_size=700)
    return tmp_path / "my rows"


@pytest.fixture
def rows(spark, folder):
    return spark.read.parquet(str(folder))


def test_renamed_columns_and_groups_from_folders(rows, logged):
    renamed = rows.withColumnRenamed("score", "risk").select("day", F.col("label").alias("fraud"), "risk")
    found = one_by(evaluate(renamed, label="fraud", score="risk", group_by="day").summary, "day")
    assert "feed: parquet, because the input is plain Parquet files" in logged()
    assert "feed: spark" not in logged()
    for position, day in enumerate(DAYS.values()):
        assert found[day].auc == close(roc_auc_score(LABELS[position::3], SCORES[position::3]))


CHANGES = {
    "a filter": lambda rows: rows.where("score > 0"),
    "a filter on the folders": lambda rows: rows.where("day = '01'"),
    "a limit": lambda rows: rows.limit(10),
    "a sample": lambda rows: rows.sample(0.5),
    "a union": lambda rows: rows.union(rows),
    "distinct rows": lambda rows: rows.distinct(),
    "a negated score": lambda rows: rows.withColumn("score", -F.col("score")),
    "a cast": lambda rows: rows.withColumn("score", F.col("score").cast("float")),
    "a constant": lambda rows: rows.withColumn("label", F.lit(1)),
    "the same columns twice": lambda rows: rows.withColumn("score", F.greatest("label", "score")),
}


def test_anything_more_than_picking_and_renaming_columns_is_left_to_spark(rows):
    def proven(table):
        try:
            return find_plain_files(parse_rows(table, Settings.parse()))
        except ShortcutError:
            return None

    assert [name for name, change in CHANGES.items() if proven(change(rows))] == []
    swapped = proven(rows.toDF("score", "label", "day").withColumn("unused", F.rand()))
    assert {role: column.name for role, column in swapped.columns.items()} == {"label": "score", "score0": "label"}


def test_a_table_of_the_catalog_and_the_option_go_the_ordinary_way(spark, rows, logged):
    rows.write.saveAsTable("plain_underneath")
    try:
        found = [roc_auc(spark.table("plain_underneath")), roc_auc(rows, feed="spark")]
    finally:
        spark.sql("DROP TABLE plain_underneath")
    assert found == close([roc_auc_score(LABELS, SCORES)] * 2)
    assert "feed: spark, because the input is more than a plain read of Parquet files" in logged()
    assert "feed: spark, as asked" in logged()
    assert "feed: parquet" not in logged()
