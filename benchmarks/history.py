"""Loading and merging many stored days."""

import json
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Bench
from benchmarks.report import Line
from benchmarks.truth import expect
from spark_roc import evaluate, load, merge

DAY_ROWS, TABLES = 100_000, ("run", "summary", "curve", "buckets")


def history(bench: Bench) -> Iterator[Line]:
    day = evaluate(
        bench.spark.read.parquet(bench.input("plain", DAY_ROWS)), method="bucket", tags={"day": "2000-01-01"}
    )
    day.write(bench.folder / "day", overwrite=True)
    rows, year, decade = day.summary.first().rows, *(stored_days(bench, count) for count in (365, 3650))

    def merged(days: list[Path], given: object) -> None:
        (summary,) = merge(load(bench.spark, given)).summary.collect()
        expect(summary.auc, day.auc)
        expect(summary.rows / len(days), rows)

    def bare_read() -> None:
        for table in TABLES:
            bench.spark.read.parquet(f"{year[0].parent}/*/{table}").write.format("noop").mode("append").save()

    merged(year[:3], year[:3])
    bare = bench.time("bare read", bare_read)
    ours = bench.time("365 days", lambda: merged(year, year[0].parent / "*"))
    yield Line("load and merge 365 days, by a pattern", ours, "bare read", bare, cost=3)
    yield Line("the same, by a list", bench.time("listed", lambda: merged(year, year)), "bare read", bare, cost=3)
    longer = bench.time("3,650 days", lambda: merged(decade, decade[0].parent / "*"))
    yield Line("3,650 days, by a pattern", longer, "365 days", ours, cost=12)


def stored_days(bench: Bench, count: int) -> list[Path]:
    """One day's result again and again, each under a day and a run of its own. Evaluating them would take hours."""
    tables = {name: pq.read_table(bench.folder / "day" / name) for name in TABLES}
    days = [date(2000, 1, 1) + timedelta(days=at) for at in range(max(3, count // bench.shrink))]
    folders = [bench.folder / f"days-{len(days)}-{tables['buckets'].num_rows}" / str(day) for day in days]
    for day, folder in ((day, folder) for day, folder in zip(days, folders, strict=True) if not folder.exists()):
        settings = json.loads(tables["run"]["settings"][0].as_py()) | {"tags": {"day": str(day)}}
        own = {"day": day, "run_id": str(uuid4()), "settings": json.dumps(settings)}
        for name, table in tables.items():
            columns = {key: pa.repeat(own[key], len(table)) if key in own else table[key] for key in table.column_names}
            (folder / name).mkdir(parents=True)
            pq.write_table(pa.table(columns), folder / name / "part-0.parquet", flavor="spark")
    return folders
