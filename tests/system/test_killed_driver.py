"""A driver that dies while it replaces a result, on a cluster of separate processes.

A frozen job has left on disk what a killed one would have. So one job is frozen at each change to its folder, which is
then copied, and at last it is killed.
"""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.support import ROOT
from tests.system.conftest import PATIENCE, each_process, finished, outcomes_in

OLD = ROOT / "tests" / "fixtures" / "format_1" / "comparison"


def listing(folder):
    """Its files, and the folders in place. A Spark write makes several more on its way, which no reader sees."""
    files = ((parent, name) for parent, _, names in os.walk(folder) for name in names if name.endswith(".parquet"))
    return {*((parent, name) for parent, name in files if "_temporary" not in parent), *os.listdir(folder)}


def freeze(process):
    process.suspend()
    while process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
        time.sleep(0.001)


def state(folder):
    return [state for file in folder.glob("run/part-*") for state in pd.read_parquet(file)["state"]]


def remains(driver, folder):
    """A copy of each state of the folder, up to the one in which the job is killed: amid the tables in place."""
    seen, deadline = listing(folder), time.monotonic() + PATIENCE
    while time.monotonic() < deadline and driver.poll() is None:
        if listing(folder) == seen:
            time.sleep(0.005)
            continue
        each_process(driver, freeze)
        seen = listing(folder)
        if state(folder) == ["writing"] and any(folder.glob("buckets/part-*")):
            each_process(driver, psutil.Process.kill)
            yield folder
            return
        yield shutil.copytree(folder, folder.with_name(str(time.monotonic_ns())))
        each_process(driver, psutil.Process.resume)
    pytest.fail("The job was never seen placing its tables.")


@pytest.fixture(scope="module")
def outcomes(submit, scored, tmp_path_factory):
    folder = shutil.copytree(OLD, tmp_path_factory.mktemp("killed") / "result")
    flags = ["--input", str(scored), "--method", "bucket", "--overwrite"]
    # Nothing reads its output while it runs, and a full pipe would stop it.
    doomed = submit(ROOT / "jobs" / "evaluate.py", *flags, "--output", folder, conf=["spark.log.level=OFF"])
    try:
        left = list(remains(doomed, folder))
    finally:
        each_process(doomed, psutil.Process.kill)
        print(doomed.communicate()[0])
    assert doomed.returncode == -signal.SIGKILL
    # Running the job again takes seconds, so it is tried on two states.
    orders = json.dumps([flags, [[str(path), path in (left[1], folder)] for path in left]])
    quick = ["spark.sql.codegen.wholeStage=false", "spark.sql.adaptive.enabled=false"]
    driver = submit(Path(__file__).with_name("mending_driver.py"), orders, conf=quick, master="local[2]")
    printed = finished(driver)
    assert [state(path) for path in (left[1], folder)] == [["complete"]] * 2
    return outcomes_in(printed)


def test_load_finds_the_old_result_whole_and_then_the_new_one(outcomes):
    old = {name: len(pd.read_parquet(OLD / name)) for name in ("summary", "curve", "comparison")}
    old["run_id"] = pd.read_parquet(OLD / "run")["run_id"][0]
    found = [outcome["loaded"] for outcome in outcomes]
    new, olds = found[-1], found.count(old)
    assert found == [old] * olds + [new] * (len(found) - olds)
    assert (olds >= 3, len(found) - olds >= 3) == (True, True)
    assert (new["summary"], new["curve"], new["comparison"]) == (1, outcomes[-1]["points"], 0)


def test_the_same_command_mends_it(outcomes, truth):
    mended = [outcome["mended"] for outcome in outcomes if "mended" in outcome]
    assert mended == [{"auc": pytest.approx(truth, abs=1e-6), "stale_rows": 0}] * 2
