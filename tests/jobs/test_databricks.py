"""The bundle and the notebook, as far as they can be checked without a workspace."""

import re
import sys
from importlib.metadata import entry_points

import pandas as pd
import pytest
import yaml
from databricks.bundles.jobs import Job

import spark_roc
from tests.support import ROOT, SCORED, R

FOLDER = ROOT / "conf" / "databricks"
BUNDLE = yaml.safe_load((FOLDER / "databricks.yml").read_text())
JOBS = BUNDLE["resources"]["jobs"]


@pytest.fixture(scope="module")
def table(spark):
    spark.createDataFrame(R, SCORED).write.saveAsTable("scores")
    yield "spark_catalog.default.scores"
    spark.sql("DROP TABLE scores")


def resolved(value, variables):
    text = re.sub(r"\$\{var\.(\w+)}", lambda found: variables[found[1]], yaml.safe_dump(value))
    return yaml.safe_load(text)


@pytest.mark.parametrize("name", JOBS)
def test_the_job_is_well_formed_and_its_task_runs(spark, table, tmp_path, monkeypatch, name):
    variables = {key: variable["default"] for key, variable in BUNDLE["variables"].items()}
    job = Job.from_dict(resolved(JOBS[name], variables | {"table": table, "output": str(tmp_path / "result")}))
    (task,) = job.tasks
    if name == "serverless":
        (environment,) = job.environments
        assert (task.environment_key, task.job_cluster_key) == (environment.environment_key, None)
        (wheel,) = environment.spec.dependencies
    else:
        assert task.job_cluster_key == job.job_clusters[0].job_cluster_key
        wheel = task.libraries[0].whl
    assert (FOLDER / wheel).resolve() == ROOT.resolve() / "dist" / "*.whl"
    assert (FOLDER / BUNDLE["artifacts"]["spark_roc"]["path"] / "pyproject.toml").exists()

    call = task.python_wheel_task
    (entry,) = entry_points(group="console_scripts", name=call.entry_point)
    assert entry.dist.name.replace("-", "_") == call.package_name
    values = {parameter.name: parameter.default for parameter in job.parameters}
    arguments = [
        re.sub(r"{{job\.parameters\.(\w+)}}", lambda found: values[found[1]], text) for text in call.parameters
    ]
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "17.3")
    monkeypatch.setattr(sys, "argv", [call.entry_point, *arguments])
    assert entry.load()() is None
    assert pd.read_parquet(tmp_path / "result" / "summary")["auc"][0] == 25 / 32
    assert spark.range(3).count() == 3, "the job must leave the session running"


def test_the_notebook_runs(spark, table):
    source = (ROOT / "examples" / "databricks_notebook.py").read_text()
    assert source.startswith("# Databricks notebook source\n")
    assert f"spark_roc-{spark_roc.__version__}-py3-none-any.whl" in source
    exec(source.replace('"main.default.', '"spark_catalog.default.'), {})
    assert spark.table("roc_summary").first().auc == 25 / 32
    spark.sql("DROP TABLE roc_summary")
