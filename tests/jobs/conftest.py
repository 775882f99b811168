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
