import gzip
from types import SimpleNamespace

import pandas as pd
import pytest

from spark_roc.__main__ import main


@pytest.fixture
def job(spark, tmp_path, capsys):
    """Runs the command line in this process, and so in the shared session."""

    def run(name, *flags, output=tmp_path / "result"):
        status = 0
        try:
            assert main([name, *map(str, flags), *(["--output", str(output)] if output else [])]) is None
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        return SimpleNamespace(
            status=status,
            out=printed.out,
            err=printed.err,
            error=printed.err.partition("spark-roc: error: ")[2],
            table=lambda table: pd.read_parquet(output / table),
        )

    return run


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = content.encode() if isinstance(content, str) else content
        (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return folder


@pytest.fixture
def evaluate(job, tmp_path):
    return lambda files, *flags: job("evaluate", "--input", save(tmp_path / "in put", files), "--points", 0, *flags)


def outcome(done):
    assert done.status == 0, done.error
    return [tuple(row) for row in done.table("summary")[["rows", "rows_dropped", "auc"]].to_numpy()]
