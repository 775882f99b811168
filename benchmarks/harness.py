"""Running the real job in a warm session, and timing it."""

import io
import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

from benchmarks import inputs, peers
from spark_roc.__main__ import main
from spark_roc._cli.session import start_session

TOLERANCE = 1e-9
WIDEST_BOUNDS = 1e-4
LONG_ENOUGH = 20  # seconds: a run this long is not repeated


def session() -> SparkSession:
    """Two cores and the job's own settings. Kryo is for MLlib, which is far slower without it."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    kryo = "spark.serializer=org.apache.spark.serializer.KryoSerializer"
    os.environ["PYSPARK_SUBMIT_ARGS"] = f"--master local[2] --conf {kryo} pyspark-shell"
    return start_session("benchmark")


def expect(found: object, expected: object) -> None:
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), rtol=0, atol=TOLERANCE)


def expect_bounded(summary: pd.Series, truth: float, is_exact: bool, tolerance: float = TOLERANCE) -> None:
    """The bounds hold the truth and the reported AUC, and are as narrow as the method promises."""
    low, high = summary["auc_lower_bound"], summary["auc_upper_bound"]
    assert low <= summary["auc"] <= high <= low + (0 if is_exact else WIDEST_BOUNDS), summary
    assert low - tolerance <= truth <= high + tolerance, (summary, truth)


class Bench:
    def __init__(self, spark: SparkSession, folder: Path, repeats: int, shrink: int) -> None:
        self.spark, self.folder, self.repeats, self.shrink = spark, folder, repeats, shrink
        self.output = folder / "result"
        self.scikit_learn = cache(self._scikit_learn)

    def input(self, shape: str, rows: int) -> str:
        return inputs.generated(self.spark, self.folder, shape, max(1000, rows // self.shrink))

    def time(self, name: str, work: Callable[[], object], repeats: int | None = None) -> float:
        """The median of the runs, in seconds."""
        seconds = []
        for _ in range(repeats or self.repeats):
            shutil.rmtree(self.output, ignore_errors=True)
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
            if seconds[-1] > LONG_ENOUGH:
                break
        print(f"{name}: {', '.join(f'{run:.2f}' for run in seconds)} s", file=sys.stderr, flush=True)
        return statistics.median(seconds)

    def command(self, *arguments: str, repeats: int | None = None) -> float:
        def work() -> None:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                main([*arguments, f"--output={self.output}"])

        return self.time(" ".join(arguments), work, repeats)

    def job(self, path: str, *flags: str, job: str = "evaluate", repeats: int | None = None) -> float:
        return self.command(job, f"--input={path}", *flags, repeats=repeats)

    def checked_job(self, path: str, *flags: str, repeats: int | None = None) -> float:
        seconds = self.job(path, *flags, repeats=repeats)
        summary, truth = self.table("summary").iloc[0], self.scikit_learn(path)[1]
        expect_bounded(summary, truth, is_exact="bucket" not in flags)
        return seconds

    def checked_peer(self, peer: Callable[[SparkSession, str], float], path: str) -> float:
        """Peers take minutes, so each is warmed on a small input and then timed once."""
        peer(self.spark, self.input("plain", inputs.MILLION))
        truth = self.scikit_learn(path)[1]
        return self.time(f"{peer.__name__} {Path(path).name}", lambda: expect(peer(self.spark, path), truth), 1)

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.output / name)

    def _scikit_learn(self, path: str, score: str = "score") -> tuple[float, float]:
        """Its time, and the AUC that every other answer is held against."""
        start = time.perf_counter()
        auc = peers.scikit_learn(path, score)
        return time.perf_counter() - start, auc
