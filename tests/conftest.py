"""One Spark session for all tests. TEST_SPARK=connect makes it a Connect one, and TEST_ANSI=false turns ANSI off."""

import os
import sys

import pytest
from pyspark.sql import SparkSession

from spark_roc._engines import arrow
from spark_roc._stages import planning

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.memory": "3g",
        "spark.driver.extraJavaOptions": "-XX:ReservedCodeCacheSize=512m -XX:+UseParallelGC",
        # On a few rows, planning and compiling are all the cost. tests/system runs with Spark's defaults.
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.constraintPropagation.enabled": "false",
        "spark.sql.ui.explainMode": "simple",
        "spark.buffer.pageSize": "1m",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.log.level": "OFF",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.sql.ansi.enabled": os.environ.get("TEST_ANSI", "true"),
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.sql.legacy.javaCharsets": "true",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder.config(map=settings)
    is_connect = os.environ.get("TEST_SPARK") == "connect"
    session = (builder.remote("local[2]") if is_connect else builder.master("local[2]")).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(params=["sql", "arrow"], scope="module")
def engine(request):
    return request.param


@pytest.fixture
def small_ranges(monkeypatch):
    """Makes a few rows span several ranges, and leaves the smaller groups off the driver's roster."""
    monkeypatch.setattr(planning, "RANGE_ROWS", 4)
    monkeypatch.setattr(arrow, "TASK_ROWS", 1000)
    monkeypatch.setattr(planning, "MOST_LISTED_CURVES", 60)
    monkeypatch.setattr(planning, "MOST_COLLECTED_BUCKETS", 0)
