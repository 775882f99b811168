"""One Spark session for all tests. TEST_SPARK=connect makes it a Connect one, and TEST_ANSI=false turns ANSI off."""

import os
import re
import sys

import pytest
from py4j.java_gateway import JavaClass, JavaMember, JavaPackage, JVMView
from pyspark.sql import SparkSession

from spark_roc._engines.arrow import feed, sizes
from spark_roc._engines.arrow.parquet import feed as parquet_feed
from spark_roc._engines.sql import plan

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["MPLBACKEND"] = "Agg"


def remember_java_names(owner):
    """pyspark looks up a function's class and method anew at each call, which is a tenth of a test's time."""
    look_up, known = owner.__getattr__, {}

    def remembering(self, name):
        if (self, name) not in known:
            if not isinstance(found := look_up(self, name), JavaClass | JavaMember | JavaPackage):
                return found
            known[self, name] = found
        return known[self, name]

    owner.__getattr__ = remembering


for each in (JVMView, JavaPackage, JavaClass):
    remember_java_names(each)


@pytest.fixture(scope="session")
def more_spark_settings():
    return {}


@pytest.fixture(scope="session")
def spark(tmp_path_factory, more_spark_settings):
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
        "spark.python.daemon.module": "tests.quick_daemon",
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
    builder = SparkSession.builder.config(map=settings | more_spark_settings)
    is_connect = os.environ.get("TEST_SPARK") == "connect"
    session = (builder.remote("local[2]") if is_connect else builder.master("local[2]")).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def logged(caplog):
    """A function that gives what the library has logged in this test."""
    caplog.set_level("INFO", "spark_roc")
    return lambda: "\n".join(record.getMessage() for record in caplog.get_records("call"))


@pytest.fixture(params=["sql", "arrow"])
def engine(request, logged):
    """Fails a test in which this engine did not run, or the other one did."""
    yield request.param
    assert set(re.findall(r"engine: (\w+)", logged())) == {request.param}


@pytest.fixture
def small_files(monkeypatch):
    """Lets the Parquet feed take a few rows, and spread them over several tasks."""
    monkeypatch.setattr(parquet_feed, "SMALL_BYTES", 0)
    monkeypatch.setattr(sizes, "MIN_TASK_ROWS", 30_000)


@pytest.fixture
def small_ranges(monkeypatch, logged):
    """Makes a few rows span several ranges on the executors, and fails a test in which they did not."""
    monkeypatch.setattr(plan, "RANGE_ROWS", 1)
    monkeypatch.setattr(plan, "MAX_LARGE_CURVES", 60)
    monkeypatch.setattr(feed, "FIRST_ROWS", 2)
    yield
    assert max(map(int, re.findall(r"(\d+) ranges", logged())), default=0) > 1


def pytest_itemcollected(item):
    if item.path.parent.name == "core":
        item.add_marker("core")
