"""A driver that test_faults.py submits: it runs the job while things go wrong, and prints what came of it."""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

import psutil
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from spark_roc import SparkRocError, evaluate
from spark_roc._stages import pipeline, planning

planning.RANGE_ROWS = 20_000
spark = SparkSession.builder.getOrCreate()
rows = spark.read.parquet(sys.argv[1])


def executors():
    """The executors that this driver's own JVM started."""
    family = psutil.Process(os.getppid()).children()
    return [child for child in family if "org.apache.spark.executor.CoarseGrainedExecutorBackend" in child.cmdline()]


def shuffle_files():
    return set(Path(sys.argv[2]).rglob("shuffle_*.data"))


def kill_in_mid_shuffle(before, killed):
    """Once the sort's first map outputs are on disk, end an executor that holds some."""
    while len(written := shuffle_files() - before) < 3:
        time.sleep(0.01)
    victim = executors()[0]
    victim.send_signal(signal.SIGKILL)
    killed.append(len(written))


def with_a_lost_executor(engine):
    killed = []

    def on_phase(name):
        if name.startswith("Sorting"):
            threading.Thread(target=kill_in_mid_shuffle, args=(shuffle_files(), killed), daemon=True).start()

    pipeline.phase = on_phase
    result = evaluate(rows, engine=engine)
    pipeline.phase = lambda _: None
    calm = evaluate(rows, engine=engine)
    return {"killed": bool(killed), "auc": result.auc, "same_curve": result.curve.collect() == calm.curve.collect()}


def with_a_changing_input(engine):
    # Unlike rand(), which Spark seeds once, this draws anew at every read.
    noise = F.expr("double(reflect('java.lang.Math', 'random'))")
    try:
        return evaluate(rows.withColumn("score", F.col("score") + noise), engine=engine).auc
    except SparkRocError as error:
        return str(error)


for scenario in (with_a_lost_executor, with_a_changing_input):
    for engine in ("arrow", "sql"):
        print("OUTCOME", json.dumps([scenario.__name__, engine, scenario(engine)]), flush=True)
spark.stop()
