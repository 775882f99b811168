"""A driver that test_killed_driver.py submits: it loads what a killed job left, runs the job again, and prints both."""

import json
import sys

import pandas as pd
from pyspark.sql import SparkSession

from spark_roc import SparkRocError, load
from spark_roc.__main__ import main

spark = SparkSession.builder.getOrCreate()
flags, folders = json.loads(sys.argv[1])


def loaded(folder):
    try:
        result = load(spark, folder)
    except SparkRocError as error:
        return str(error)
    sizes = {name: getattr(result, name).count() for name in ("summary", "curve", "comparison")}
    return sizes | {"run_id": result.run_id}


def mended(folder):
    main(["evaluate", *flags, "--output", folder])
    return {"auc": load(spark, folder).auc, "stale_rows": len(pd.read_parquet(f"{folder}/comparison"))}


for folder, is_mended in folders:
    outcome = {"loaded": loaded(folder)}
    if is_mended:
        outcome |= {"mended": mended(folder), "points": len(pd.read_parquet(f"{folder}/curve"))}
    print("OUTCOME", json.dumps(outcome), flush=True)
spark.stop()
