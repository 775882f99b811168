"""What a run asks of S3 must not grow with the partitions that its filter leaves out."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spark_roc import evaluate
from tests.stores.conftest import expect_auc
from tests.stores.servers import BUCKET

FEW, MANY = 2, 30
FILTER = "day = 1 AND score > -1"


@pytest.fixture(scope="module")
def tables(spark, s3, scored):
    """Each day has the same rows."""
    rows, store = pa.Table.from_pandas(scored[["label", "score"]]), s3.connect()
    for days in (FEW, MANY):
        for day in range(days):
            pq.write_table(rows, f"{BUCKET}/days_{days}/day={day}/0.parquet", filesystem=store)
        spark.sql(
            f"CREATE TABLE days_{days} (label bigint, score double, day int) USING parquet PARTITIONED BY (day) "
            f"LOCATION '{s3.root}/days_{days}'"
        )
        spark.catalog.recoverPartitions(f"days_{days}")


def test_a_job_on_a_catalogs_table(tables, job, s3, scored, small_files, tmp_path):
    def count_requests(days):
        before = s3.count_requests()
        done = job("evaluate", f"--table=days_{days}", f"--where={FILTER}", output=tmp_path / str(days))
        assert done.table("summary")["auc"][0] == expect_auc(scored.query("score > -1"))
        assert '"feed_used": "parquet"' in done.table("run")["settings"][0]
        return s3.count_requests() - before

    assert 0 < count_requests(MANY) <= count_requests(FEW)


def test_a_dataframe_of_a_path(tables, spark, s3, scored, small_files, logged):
    def count_requests(days):
        rows = spark.read.parquet(f"{s3.root}/days_{days}").where(FILTER)  # Spark itself lists all partitions here
        before = s3.count_requests()
        assert evaluate(rows).auc == expect_auc(scored.query("score > -1"))
        return s3.count_requests() - before

    assert 0 < count_requests(MANY) <= count_requests(FEW)
    assert logged().count("feed: parquet") == 2
    assert "feed: spark" not in logged()
