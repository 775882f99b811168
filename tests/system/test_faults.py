"""Lost executors, a changing input and a killed driver, on a cluster of separate processes."""

import json
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.metrics import roc_auc_score

from tests.support import ROOT, close
from tests.system.conftest import finished


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("scored"), np.random.default_rng(4)
    for part in range(8):
        labels = random.integers(0, 2, 25_000)
        pd.DataFrame({"label": labels, "score": random.normal(labels)}).to_parquet(folder / f"{part}.parquet")
    return folder


@pytest.fixture(scope="module")
def truth(scored):
    rows = pd.read_parquet(scored)
    return roc_auc_score(rows["label"], rows["score"])


@pytest.fixture(scope="module")
def outcomes(submit, scored, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    conf = ["spark.sql.files.minPartitionNum=8", "spark.sql.files.maxPartitionBytes=1m"]
    # The files of a killed executor are unreachable at once: waiting to ask again only costs time.
    conf += ["spark.shuffle.io.maxRetries=0", "spark.log.level=WARN"]
    output = finished(submit(Path(__file__).with_name("faults_driver.py"), scored, folder, conf=conf))
    assert output.count("Lost executor") >= 2, output
    printed = (json.loads(line.removeprefix("OUTCOME")) for line in output.splitlines() if line.startswith("OUTCOME"))
    return {(scenario, engine): outcome for scenario, engine, outcome in printed}


def test_an_executor_killed_in_mid_shuffle_changes_nothing(outcomes, truth, engine):
    assert outcomes["with_a_lost_executor", engine] == {"killed": True, "auc": close(truth), "same_curve": True}


def test_a_changing_input_is_an_error_that_names_the_cause(outcomes, engine):
    assert outcomes["with_a_changing_input", engine].startswith("The input changed between two reads")


def test_a_killed_driver_leaves_nothing_complete_and_the_same_command_mends_it(submit, scored, truth, tmp_path):
    """tests/core/test_storage.py stops the writing at each of its steps. Here real processes die in the middle."""
    command = (ROOT / "jobs" / "evaluate.py", "--input", scored, "--method", "bucket", "--output", tmp_path / "result")
    driver = submit(*command)
    while not (tmp_path / "result" / "curve").exists():
        assert driver.poll() is None, driver.stdout.read()
        time.sleep(0.005)
    for process in (psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    driver.communicate()

    assert list(pd.read_parquet(tmp_path / "result" / "run")["state"]) == ["writing"]
    finished(submit(*command))
    assert list(pd.read_parquet(tmp_path / "result" / "run")["state"]) == ["complete"]
    assert pd.read_parquet(tmp_path / "result" / "summary")["auc"][0] == pytest.approx(truth, abs=1e-6)
