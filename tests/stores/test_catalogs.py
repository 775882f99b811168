"""`--table` on an embedded Hive metastore, a view and Derby. tests/jobs has Spark's own catalog."""

import json

import pytest

from tests.stores.conftest import expect_auc

DERBY = "jdbc:derby:memory:scores;create=true"


@pytest.fixture(scope="module")
def tables(spark, scored):
    assert spark.conf.get("spark.sql.catalogImplementation") == "hive"
    spark.createDataFrame(scored).createOrReplaceTempView("scored")
    spark.sql("CREATE DATABASE ml")
    for name, storage in {
        "sparks": "USING parquet",
        "hives": "STORED AS parquet",
        "texts": "STORED AS textfile",
    }.items():
        spark.sql(f"CREATE TABLE ml.{name} (label bigint, score double) {storage} PARTITIONED BY (day bigint)")
        spark.sql(f"INSERT INTO ml.{name} SELECT * FROM scored")
    spark.sql("CREATE VIEW ml.renamed AS SELECT label, score, day FROM ml.hives WHERE day > 0")

    spark.conf.set("spark.sql.catalog.derby", "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog")
    spark.conf.set("spark.sql.catalog.derby.url", DERBY)
    spark.table("scored").coalesce(1).write.jdbc(DERBY, "SCORES")


@pytest.mark.parametrize(
    ("source", "feed"),
    [
        (["--table=ml.sparks"], "parquet"),
        (["--table=ml.hives"], "parquet"),
        (["--table=ml.renamed"], "parquet"),
        (["--table=ml.texts"], "spark"),
        (["--table=derby.APP.SCORES"], "spark"),
        (["--format=jdbc", f"--option=url={DERBY}", "--option=dbtable=SCORES"], "spark"),
    ],
)
def test_a_filtered_table_gives_its_rows_auc(tables, job, small_files, scored, source, feed):
    done = job("evaluate", *source, "--where=day = 1 AND score > -1")
    assert done.status == 0, done.error
    assert done.table("summary")["auc"][0] == expect_auc(scored.query("day == 1 and score > -1"))
    assert json.loads(done.table("run")["settings"][0])["feed_used"] == feed, done.table("run")["settings"][0]


def test_a_partition_that_lies_elsewhere_has_the_catalogs_value(tables, spark, job, small_files, scored, tmp_path):
    (folder := tmp_path / "day=7").mkdir()
    scored[["label", "score"]].to_parquet(folder / "0.parquet")
    spark.sql(f"ALTER TABLE ml.hives ADD PARTITION (day = 9) LOCATION '{folder}'")
    summary = job("evaluate", "--table=ml.hives", "--where=day = 9", "--group-by=day").table("summary")
    assert summary[["day", "auc"]].to_numpy().tolist() == [[9, expect_auc(scored)]]
