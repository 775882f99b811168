"""A driver that dies while it replaces a result, on a cluster of separate processes.

A frozen job has left on disk what a killed one would have. So one job is frozen at each change to its folder, which is
then copied, and it is killed in its last step.
"""

import json
import os
import shutil
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.support import ROOT
from tests.system.conftest import PATIENCE, each_process, finished, outcomes_in

OLD = ROOT / "tests" / "fixtures" / "format_1" / "comparison"
STEPS = ["run", "summary", "curve", "buckets", "comparison", "_spark_roc_staging", "run"]


def listing(folder):
    """Without what the job stages while it is still computing."""
    entries = ((parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return {(parent, name) for parent, name in entries if "_staging/" not in parent}


def freeze(process):
    process.suspend()
    while process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
        time.sleep(0.001)


def remains(driver, folder):
    """Each state of the folder, with the number of the step that is then under way."""
    seen, step, deadline = listing(folder), -1, time.monotonic() + PATIENCE
    while time.monotonic() < deadline and driver.poll() is None:
        if listing(folder) == seen:
            time.sleep(0.005)
            continue
        each_process(driver, freeze)
        seen = listing(folder)
        step += (folder / STEPS[step + 1] / "_temporary").exists()
        if step == len(STEPS) - 1:
            yield step, folder
            return
        yield step, shutil.copytree(folder, folder.with_name(str(time.monotonic_ns())))
        each_process(driver, psutil.Process.resume)
    pytest.fail(f"The job was never seen writing {STEPS[step + 1]}.")


def state(folder):
    return list(pd.read_parquet(folder / "run")["state"])


@pytest.fixture(scope="module")
def outcomes(submit, scored, tmp_path_factory):
    folder = shutil.copytree(OLD, tmp_path_factory.mktemp("killed") / "result")
    flags = ["--input", str(scored), "--method", "bucket", "--overwrite"]
    doomed = submit(ROOT / "jobs" / "evaluate.py", *flags, "--output", folder)
    try:
        left = list(remains(doomed, folder))
    finally:
        each_process(doomed, psutil.Process.kill)
        print(doomed.communicate()[0])
    # Running the job again takes seconds, so it is tried on one state of each step.
    mended = {step: path for step, path in left if step >= 0}.values()
    # The last state of the step before the last may already have lost `run`.
    assert [state(path) for path in list(mended)[1:-2]] == [["writing"]] * (len(STEPS) - 3)
    orders = json.dumps([flags, [[str(path), path in mended] for _, path in left]])
    quick = ["spark.sql.codegen.wholeStage=false", "spark.sql.adaptive.enabled=false"]
    driver = submit(Path(__file__).with_name("mending_driver.py"), orders, conf=quick, master="local[2]")
    printed = finished(driver)
    assert [state(path) for path in mended] == [["complete"]] * len(STEPS)
    return outcomes_in(printed)


def test_load_finds_the_old_result_whole_or_refuses(outcomes):
    old = {name: len(pd.read_parquet(OLD / name)) for name in ("summary", "curve", "comparison")}
    old["run_id"] = pd.read_parquet(OLD / "run")["run_id"][0]
    found = [outcome["loaded"] for outcome in outcomes]
    refusals = [text for text in found if text != old]
    assert len(refusals) >= len(STEPS)
    assert all("interrupted" in text for text in refusals), refusals
    assert found[-len(refusals) :] == refusals


def test_the_same_command_mends_each_step(outcomes, truth):
    mended = [outcome["mended"] for outcome in outcomes if "mended" in outcome]
    assert mended == [{"auc": pytest.approx(truth, abs=1e-6), "stale_rows": 0}] * len(STEPS)
