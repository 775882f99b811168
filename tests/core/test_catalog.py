"""`save_as_tables`. tests/stores runs these on a Hive metastore too."""

from dataclasses import replace
from datetime import date, datetime
from uuid import uuid4

import pytest
from pyspark.sql import functions as F

from spark_roc import Evaluation, SparkRocError, evaluate
from tests.support import SCORED, R

FLIPPED = [(score, 1 - label) for score, label in R]
HOSTILE = "it's '); DROP TABLE x; -- \\ ${env:HOME} a/b=c%20 {é}"


@pytest.fixture
def name(spark):
    schema = f"ml_{uuid4().hex[:8]}"
    spark.sql(f"CREATE DATABASE {schema}")
    yield f"spark_catalog.{schema}.roc"
    spark.sql(f"DROP DATABASE {schema} CASCADE")


def evaluate_day(spark, rows, day, model="v7", **asked):
    tags = {"day": date(2026, 3, day), "model": model}
    return evaluate(spark.createDataFrame(rows, SCORED), tags=tags, **{"points": 0} | asked)


def list_days(spark, table, *columns):
    return sorted(map(tuple, spark.table(table).select(F.dayofmonth("day"), *columns).collect()))


def test_a_rerun_replaces_its_own_day_alone(spark, name):
    first, again = evaluate_day(spark, R, 1, HOSTILE, at="youden"), evaluate_day(spark, FLIPPED, 2, HOSTILE)
    for result in (first, evaluate_day(spark, R, 2, HOSTILE, at="youden"), again):
        result.save_as_tables(name)
    assert list_days(spark, f"{name}_summary", "model", "auc", "run_id") == [
        (1, HOSTILE, 25 / 32, first.run_id),
        (2, HOSTILE, 7 / 32, again.run_id),
    ]
    assert list_days(spark, f"{name}_operating_points", "rule") == [(1, "youden")]
    assert list_days(spark, f"{name}_run", "run_id") == [(1, first.run_id), (2, again.run_id)]


def spoil_summary(spark, evaluation):
    """Of its two tasks, the first writes its rows and the second fails."""
    late = F.when(F.col("id") > 0, F.raise_error("the disk is full")).otherwise(F.col("auc"))
    failing = evaluation.summary.crossJoin(spark.range(2, numPartitions=2)).withColumn("auc", late).drop("id")
    return Evaluation(replace(evaluation._result, tables={"summary": failing}))


@pytest.mark.once
def test_a_write_that_fails_leaves_every_day_whole(spark, name):
    for day in (1, 2):
        evaluate_day(spark, R, day).save_as_tables(name)
    with pytest.raises(Exception, match=r"the disk is full|TASK_WRITE_FAILED"):
        spoil_summary(spark, evaluate_day(spark, FLIPPED, 2)).save_as_tables(name)
    assert list_days(spark, f"{name}_summary", "auc") == [(1, 25 / 32), (2, 25 / 32)]
    assert list_days(spark, f"{name}_run", "state") == [(1, "complete"), (2, "writing")]


def test_a_table_of_another_maker_is_never_replaced(spark, name):
    result = evaluate(spark.createDataFrame(R, SCORED), points=0)
    result.summary.withColumn("run_id", F.lit("mine")).write.saveAsTable(f"{name}_curve")
    with pytest.raises(SparkRocError, match="roc_curve exists, and spark-roc did not make it"):
        result.save_as_tables(name, overwrite=True)
    assert (spark.table(f"{name}_curve").first().run_id, spark.catalog.tableExists(f"{name}_summary")) == (
        "mine",
        False,
    )


@pytest.mark.once
def test_without_tags_only_overwrite_replaces(spark, name):
    evaluate(spark.createDataFrame(R, SCORED)).save_as_tables(name)
    flipped = evaluate(spark.createDataFrame(FLIPPED, SCORED), points=0)
    with pytest.raises(SparkRocError, match="overwrite=True"):
        flipped.save_as_tables(name)
    with pytest.raises(Exception, match=r"the disk is full|TASK_WRITE_FAILED"):
        spoil_summary(spark, flipped).save_as_tables(name, overwrite=True)
    assert (spark.table(f"{name}_summary").first().auc, spark.table(f"{name}_curve").count()) == (25 / 32, 6)
    for _ in range(2):
        flipped.save_as_tables(name, overwrite=True)
    assert (spark.table(f"{name}_summary").select("auc").collect(), spark.table(f"{name}_curve").count()) == (
        [(7 / 32,)],
        0,
    )


@pytest.mark.once
def test_a_result_that_does_not_fit_the_tables_changes_nothing(spark, name):
    evaluate_day(spark, R, 1).save_as_tables(name)
    rows = spark.createDataFrame(R, SCORED)
    for result, message in (
        (evaluate(rows), "has the tags"),
        (evaluate(rows, tags={"day": "first", "model": "v7"}), "has the tags"),
        (evaluate_day(spark, R, 1, group_by="label"), "differ in the columns 'label"),
        (evaluate_day(spark, [], 1, allow_empty=True), "has no rows"),
        (evaluate_day(spark, R, 1, ""), "cannot be a partition"),
    ):
        with pytest.raises(SparkRocError, match=message):
            result.save_as_tables(name, overwrite=True)
    assert list_days(spark, f"{name}_summary", "auc") == [(1, 25 / 32)]


@pytest.mark.once
def test_tags_of_every_type_partition_the_tables(spark, name):
    rows, tags = (
        spark.createDataFrame(R, SCORED),
        {"Hour": datetime(2026, 3, 8, 2, 30), "n": 5, "x": 1e-7, "live": True},
    )
    for asked in ({"at": "f1"}, {}):
        evaluate(rows, tags=tags, points=0, **asked).save_as_tables(name)
    assert spark.table(f"{name}_summary").select(*tags).collect() == [tuple(tags.values())]
    assert spark.table(f"{name}_operating_points").count() == 0


@pytest.mark.once
def test_a_name_is_no_sql_and_a_folder_is_no_table(spark):
    result = evaluate(spark.createDataFrame(R, SCORED), points=0)
    for bad, message in (
        ("a`; DROP TABLE b; --", "a name such as"),
        ("${x}", "a name such as"),
        ("nowhere.roc", "Create it"),
    ):
        with pytest.raises(SparkRocError, match=message):
            result.save_as_tables(bad)
    with pytest.raises(SparkRocError, match=r"looks like a table.*save_as_tables"):
        result.write("main.ml.roc")
