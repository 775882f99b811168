"""The ways to install, each into a new environment outside the checkout."""

import os
import subprocess
import venv
from urllib.parse import quote

import pytest

from spark_roc._engines.arrow.feed import FIRST_ROWS
from tests.support import FLIGHTS, ROOT


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYSPARK_PYTHON"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs(tmp_path, source):
    # Older versions of pip refuse a git URL without a host.
    url = next(ROOT.glob("dist/*.whl")).as_uri() if source == "wheel" else f"git+file://localhost{quote(str(ROOT))}"
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / "bin"
    run(scripts / "pip", "install", "--no-compile", f"spark-roc[spark,report] @ {url}", cwd=tmp_path)
    # More rows than the driver measures alone.
    (tmp_path / "rows.csv").write_text("label,score\n" + "1,0.9\n0,0.30000001\n1,0.3\n0,0.1\n" * FIRST_ROWS)
    flags = ("--input", "rows.csv", "--engine", "arrow", "--output", "result")
    assert "0.750000" in run(scripts / "spark-roc", "evaluate", *flags, cwd=tmp_path)
    demo = ("--config", ROOT / "conf/evaluate.toml", "--input", FLIGHTS, "--report", "demo.html")
    assert "carrier=UA" in run(scripts / "spark-roc", "evaluate", *demo, cwd=tmp_path)
    assert "Where is it weak?" in (tmp_path / "demo.html").read_text()


def test_make_demo_prints_the_summary_and_ends_with_the_report():
    printed = run("make", "--no-print-directory", "demo", cwd=ROOT)
    assert "carrier=UA" in printed
    assert "Where is it weak?" in (ROOT / printed.split()[-1]).read_text()
