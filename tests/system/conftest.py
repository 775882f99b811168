"""Tests of whole processes. They share no session: each starts its own Spark, one at a time."""

import json
import os
import subprocess
import venv
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyspark
import pytest
from sklearn.metrics import roc_auc_score

from tests.support import ROOT

SPARK_HOME = Path(pyspark.__file__).parent
PATIENCE = 600  # seconds


@pytest.fixture(scope="session")
def submit(tmp_path_factory):
    """spark-submit to a cluster of separate processes, from a Python that has our dependencies but not spark_roc."""
    folder = tmp_path_factory.mktemp("cluster")
    venv.create(folder / "env")
    # A .pth file adds a folder without running that folder's own .pth files, which is how spark_roc is installed.
    (next(folder.glob("env/lib/*/site-packages")) / "dependencies.pth").write_text(str(SPARK_HOME.parent))
    python = folder / "env" / "bin" / "python"
    assert subprocess.run([python, "-c", "import spark_roc"], cwd=folder, capture_output=True).returncode == 1
    # local-cluster keeps its executors' folders inside SPARK_HOME.
    (folder / "spark").mkdir()
    for name in ("bin", "jars", "python"):
        (folder / "spark" / name).symlink_to(SPARK_HOME / name)
    scala = next(SPARK_HOME.glob("jars/scala-library-*")).name.split("-")[2].rsplit(".", 2)[0]
    environment = os.environ | {
        "SPARK_HOME": str(folder / "spark"),
        "SPARK_SCALA_VERSION": scala,
        "PYSPARK_PYTHON": str(python),
    }

    def start(script, *arguments, conf=(), master="local-cluster[1,2,1024]", **variables):
        command = [folder / "spark" / "bin" / "spark-submit", "--master", master]
        command += [
            "--properties-file",
            ROOT / "conf" / "spark.properties",
            "--py-files",
            ROOT / "dist" / "spark_roc.zip",
        ]
        for setting in ("spark.ui.enabled=false", "spark.sql.shuffle.partitions=4", *conf):
            command += ["--conf", setting]
        command = list(map(str, [*command, script, *arguments]))
        return subprocess.Popen(
            command,
            cwd=folder,
            env=environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


@pytest.fixture(scope="session")
def scored(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("scored"), np.random.default_rng(4)
    for part in range(8):
        labels = random.integers(0, 2, 25_000)
        pd.DataFrame({"label": labels, "score": random.normal(labels)}).to_parquet(folder / f"{part}.parquet")
    return folder


@pytest.fixture(scope="session")
def truth(scored):
    rows = pd.read_parquet(scored)
    return roc_auc_score(rows["label"], rows["score"])


def outcomes_in(output):
    return [json.loads(line.removeprefix("OUTCOME")) for line in output.splitlines() if line.startswith("OUTCOME")]


def each_process(driver, act):
    """To the driver, if it still runs, and to all that it has started."""
    with suppress(psutil.NoSuchProcess):
        if driver.poll() is None:
            for process in [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    act(process)


def finished(process, status=0):
    try:
        output = process.communicate(timeout=PATIENCE)[0]
    finally:
        each_process(process, psutil.Process.kill)
    assert process.returncode == status, output
    return output
