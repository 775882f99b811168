"""Lost executors and a changing input, on a cluster of separate processes."""

from pathlib import Path

import pytest

from tests.support import close
from tests.system.conftest import finished, outcomes_in


@pytest.fixture(scope="module")
def outcomes(submit, scored, tmp_path_factory):
    driver, folder = Path(__file__).with_name("faults_driver.py"), tmp_path_factory.mktemp("faults")
    conf = ["spark.sql.files.minPartitionNum=8", "spark.sql.files.maxPartitionBytes=1m"]
    # The files of a killed executor are unreachable at once: waiting to ask again only costs time.
    conf += ["spark.shuffle.io.maxRetries=0", "spark.log.level=WARN"]
    output = finished(submit(driver, scored, folder, conf=conf, master="local-cluster[2,1,1024]"))
    assert output.count("Lost executor") >= 2, output
    return {(scenario, engine): outcome for scenario, engine, outcome in outcomes_in(output)}


def test_an_executor_killed_in_mid_shuffle_changes_nothing(outcomes, truth, engine):
    assert outcomes["with_a_lost_executor", engine] == {"killed": True, "auc": close(truth), "same_curve": True}


def test_a_changing_input_is_an_error_that_names_the_cause(outcomes, engine):
    assert outcomes["with_a_changing_input", engine].startswith("The input changed between two reads")
