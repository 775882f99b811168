"""Tests of whole processes. They share no session: each starts its own Spark, one at a time."""

import os
import subprocess
import venv
from pathlib import Path

import pyspark
import pytest

from tests.support import ROOT

SPARK_HOME = Path(pyspark.__file__).parent
QUICK_START = "-XX:TieredStopAtLevel=1"


@pytest.fixture(scope="session")
def submit(tmp_path_factory):
    """spark-submit to two executor processes, from a Python that has our dependencies but not spark_roc itself."""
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
        "JAVA_TOOL_OPTIONS": QUICK_START,
    }

    def start(script, *arguments, conf=()):
        command = [folder / "spark" / "bin" / "spark-submit", "--master", "local-cluster[2,1,1024]"]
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
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    return start


def finished(process, status=0):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == status, output
    return output
