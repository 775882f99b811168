"""A column that a job does not use never stops it, whoever wrote the file."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from tests.jobs.conftest import outcome
from tests.support import R

FLAT = pd.DataFrame(R, columns=["score", "label"]).assign(
    note='Zoë said: "no, thanks"\nand left; C:\\',
    flag=True,
    day=date(2026, 3, 1),
    clock=time(9, 30),
    at=np.datetime64("2026-03-01T12:00:00.000000001", "ns"),
    zoned=pd.Timestamp("2026-03-01T12:00", tz="Asia/Tokyo").as_unit("ns"),
    money=Decimal("1.50"),
    count=np.uint64(2**63 + 1),
    nothing=None,
)
WIDE = FLAT.assign(
    half=np.float16(0.5),
    wait=timedelta(seconds=5),
    kind=pd.Categorical(["a", "b"] * 4),
    raw=b"\xff",
    items=[[1.5, None]] * 8,
    inner=[{"at": datetime(2026, 3, 1), "clock": time(9)}] * 8,
)


def by_duckdb(rows, path):
    table = pa.table(rows.drop(columns="half", errors="ignore"))  # noqa: F841
    others = f"UUID '{UUID(int=7)}' AS id, INTERVAL 1 MONTH AS span, MAP {{'a': 1}} AS pairs, 7::HUGEINT AS huge"
    duckdb.sql(f"COPY (SELECT *, {others} FROM \"table\") TO '{path}'")


WRITERS = {
    "parquet": {
        "pandas": WIDE.assign(month=pd.Period("2026-03"), band=pd.Interval(0, 1)).to_parquet,
        "polars": lambda path: pl.from_pandas(WIDE).write_parquet(path),
        "duckdb": lambda path: by_duckdb(WIDE, path),
        "pyarrow": lambda path: pq.write_table(pa.table(WIDE), path),
    },
    "csv": {
        "pandas": WIDE.to_csv,
        "polars": lambda path: pl.from_pandas(FLAT).write_csv(path),
        "duckdb": lambda path: by_duckdb(WIDE, path),
        "pyarrow": lambda path: pyarrow.csv.write_csv(pa.table(FLAT), path),
    },
    "json": {
        "pandas": lambda path: FLAT.to_json(path, orient="records", date_format="iso"),
        "polars": lambda path: pl.from_pandas(FLAT).write_ndjson(path),
        "duckdb": lambda path: by_duckdb(WIDE, path),
    },
}


@pytest.mark.parametrize("ending", WRITERS)
def test_files_with_default_settings(evaluate, tmp_path, small_files, ending):
    files = {}
    for name, write in WRITERS[ending].items():
        write(path := tmp_path / f"{name}.{ending}")
        files[f"writer={name}/rows.{ending}"] = path.read_bytes()
    done = evaluate(files, "--group-by", "writer")
    assert outcome(done) == [(8, 0, 25 / 32)] * len(files)
    assert ("feed: parquet" in done.err) == (ending == "parquet")
