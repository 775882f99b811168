"""`save_as_tables` on the Hive metastore, under Spark Connect. tests/system has it on classic Spark."""

from tests.core.test_catalog import *  # noqa: F403


def test_the_catalog_is_hives(spark):
    assert spark.conf.get("spark.sql.catalogImplementation") == "hive"
