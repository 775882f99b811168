"""Runs at scale, each timed once: python -m benchmarks.scale billion | seven-billion | whole-curve"""

import argparse
import json
import threading
import time
from fractions import Fraction
from pathlib import Path
from urllib.request import urlopen

import psutil
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.harness import Bench, session
from benchmarks.inputs import MILLION

_PRIME = 1_000_000_007


def ladder(spark: SparkSession, rows: int, stride: int = _PRIME) -> DataFrame:
    """Distinct scores k / rows in steps of `stride`. One in four is positive below the middle, three above."""
    k = F.col("id") * stride % rows
    is_positive = (k % 4 == 0) != (k >= rows // 2)
    steps = spark.range(0, rows, numPartitions=rows // (10 * MILLION))
    return steps.select(is_positive.cast("int").alias("label"), (k / rows).alias("score"))


def ladder_auc(rows: int) -> Fraction:
    """By Mann and Whitney: the positives' ranks k are arithmetic series, less the pairs of two positives."""

    def series(start: int, stop: int, step: int) -> int:
        terms = range(start, stop, step)
        return len(terms) * (terms[0] + terms[-1]) // 2

    half = rows // 2
    ranks = series(0, half, 4) + series(half, rows, 1) - series(half, rows, 4)
    return Fraction(ranks - half * (half - 1) // 2, half * half)


class PeakMemory(threading.Thread):
    """The most resident memory seen in the JVM, in one Python worker, and in this driver."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.peaks = {"JVM": 0, "Python worker": 0, "Python driver": 0}

    def run(self) -> None:
        driver = psutil.Process()
        while True:
            for process in (driver, *driver.children(recursive=True)):
                try:
                    kind = (
                        "Python driver" if process == driver else "JVM" if process.name() == "java" else "Python worker"
                    )
                    # Between fork and exec, a child of the JVM looks like the JVM.
                    if kind != "Python worker" or process.name().startswith("python"):
                        self.peaks[kind] = max(self.peaks[kind], process.memory_info().rss)
                except psutil.NoSuchProcess:
                    continue
            time.sleep(0.2)


def shuffled_bytes(spark: SparkSession) -> int:
    context = spark.sparkContext
    with urlopen(f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/executors") as answer:
        return sum(executor["totalShuffleWrite"] for executor in json.load(answer))


def run(name: str, folder: Path) -> None:
    rows, flags = RUNS[name]
    spark = session()
    bench, path = Bench(spark, folder, repeats=1, shrink=1), folder / f"ladder-{rows}"
    if name == "seven-billion":
        ladder(spark, rows, stride=1).createTempView("ladder")
    elif not (path / "_SUCCESS").exists():
        ladder(spark, rows).write.mode("overwrite").parquet(str(path))
    memory = PeakMemory()
    memory.start()
    seconds = bench.command("evaluate", "--table=ladder" if name == "seven-billion" else f"--input={path}", *flags)
    peaks = ", ".join(f"{kind} {size / 1e9:.2f} GB" for kind, size in memory.peaks.items())
    print(f"{name}: {seconds:.0f} s, shuffle {shuffled_bytes(spark) / 1e6:,.0f} MB, peak memory: {peaks}")

    summary, truth = bench.table("summary").iloc[0], float(ladder_auc(rows))
    print(f"AUC {summary['auc']} in [{summary['auc_lower_bound']}, {summary['auc_upper_bound']}], truth {truth}")
    assert (summary["rows"], summary["positives"], summary["negatives"]) == (rows, rows / 2, rows / 2)
    assert summary["auc_lower_bound"] - 1e-12 <= truth <= summary["auc_upper_bound"] + 1e-12
    if name == "whole-curve":
        # With distinct scores, the point at k / rows flags exactly the rows - k highest.
        curve = spark.read.parquet(str(bench.output / "curve"))
        is_true = F.col("tp") + F.col("fp") == rows - F.round(F.least("threshold", F.lit(1.0)) * rows)
        assert tuple(curve.agg(F.count("*"), F.count_if(is_true)).collect()[0]) == (rows + 1, rows + 1)
    spark.stop()


RUNS = {
    "billion": (1000 * MILLION, ()),
    "seven-billion": (7000 * MILLION, ("--method=bucket",)),
    "whole-curve": (100 * MILLION, ("--points=all",)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale")
    parser.add_argument("run", choices=RUNS)
    parser.add_argument("--folder", type=Path, default=Path("build/benchmarks"), help="needs 10 GB for a billion rows")
    arguments = parser.parse_args()
    run(arguments.run, arguments.folder.resolve())
