"""A driver that is killed while it replaces one day of a Hive metastore's tables."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.system.conftest import PATIENCE


def test_every_day_is_left_whole_and_the_next_run_replaces_its_own(tmp_path):
    def run(order):
        command = [sys.executable, Path(__file__).with_name("killed_saver.py"), order]
        environment = os.environ | {"PYSPARK_PYTHON": sys.executable}
        return subprocess.run(
            command,
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            start_new_session=True,
            timeout=2 * PATIENCE,
            check=False,
        )

    killed = run("die")
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    read = run("read")
    assert re.findall("DAYS (.*)", read.stdout) == ["[(1, 10), (2, 10)]", "[(1, 10), (2, 30)]"], read.stderr
