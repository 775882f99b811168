"""A driver that test_killed_save.py starts twice: to be killed while it replaces a day, and to read what is left."""

import os
import signal
import sys
from dataclasses import replace

from pyspark.sql import SparkSession

from spark_roc import Evaluation, evaluate

quick = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2", "spark.sql.codegen.wholeStage": "false"}
spark = SparkSession.builder.master("local[1]").config(map=quick).enableHiveSupport().getOrCreate()


def evaluate_day(day, size):
    return evaluate(spark.range(size).selectExpr("id % 2 AS label", "id AS score"), tags={"day": day}, points=0)


if sys.argv[1] == "die":
    for day in (1, 2):
        evaluate_day(day, 10).save_as_tables("roc")
    result, group = evaluate_day(2, 20)._result, os.getpgid(0)

    def die_once_a_file_is_written(batches):
        if any(".spark-staging" in folder and files for folder, _, files in os.walk("spark-warehouse/roc_summary")):
            os.killpg(group, signal.SIGKILL)
        yield from batches

    summary = result.tables["summary"].repartition(2)
    doomed = summary.unionByName(summary.mapInArrow(die_once_a_file_is_written, summary.schema))
    Evaluation(replace(result, tables={"summary": doomed})).save_as_tables("roc")
else:
    for _ in range(2):
        print("DAYS", sorted(map(tuple, spark.table("roc_summary").select("day", "rows").collect())))
        evaluate_day(2, 30).save_as_tables("roc")
