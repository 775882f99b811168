"""A session of its own, which can reach S3 and has an embedded Hive metastore."""

from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.jobs.conftest import job  # noqa: F401
from tests.stores.servers import S3, serve_hdfs


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with S3().serve(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory):
    with serve_hdfs(tmp_path_factory.mktemp("hdfs")) as root:
        yield root


@pytest.fixture(scope="session")
def more_spark_settings(s3, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hive")
    return s3.spark_settings | {
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
        "spark.hadoop.hive.exec.scratchdir": str(folder / "scratch"),
        "spark.driver.defaultJavaOptions": f"-Dderby.system.home={folder}",
    }


@pytest.fixture(params=["s3", "hdfs"])
def folder(request, s3):
    """A new one on each store."""
    return f"{s3.root if request.param == 's3' else request.getfixturevalue('hdfs')}/{uuid4().hex}"


@pytest.fixture(scope="session")
def scored():
    random = np.random.default_rng(5)
    labels = random.integers(0, 2, 6000)
    return pd.DataFrame({"label": labels, "score": random.normal(labels), "day": np.arange(6000) % 3})


def expect_auc(rows):
    return pytest.approx(roc_auc_score(rows["label"], rows["score"]), abs=1e-12)
