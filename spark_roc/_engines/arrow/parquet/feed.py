"""The feed for plain Parquet files: Spark lists them and schedules the tasks, and the workers read them.

It runs only where Spark's own plan proves that the columns of a run are columns of such files, and nothing more.
"""

import math
import pickle
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._config.messages import ShortcutError, log_phase, note_input
from spark_roc._config.spark import to_read_path
from spark_roc._engines.arrow.feed import PIECE_ROWS, Feed, map_partitions, to_batch, to_ddl, to_pieces
from spark_roc._engines.arrow.parquet.reader import STORES, FileInfo, Labels, Reader, build_batch
from spark_roc._engines.arrow.parquet.values import FileColumn
from spark_roc._engines.arrow.shuffle import STATS, Work
from spark_roc._engines.arrow.stats import RunStats
from spark_roc._rows.columns import explain_plan
from spark_roc._rows.labels import encode_label_values
from spark_roc._rows.observations import ParsedRows
from spark_roc._rows.rewritten_files import are_checked, refuse_rewritten_file

MAX_FILES = 100_000

# A filter adds a line or a step. A catalog's table is named after "parquet", and Delta and Hudi have their own index.
_PLAIN_SCAN = re.compile(
    r"== Physical Plan ==\n[^\n]*Project \(\d\)\n([^\n]*ColumnarToRow \(2\)\n)?[^\n]*Scan parquet +\(1\)\s+"
    r"\(1\) Scan parquet *\nOutput \[\d+\]: \[(?P<scanned>.*)\]\nBatched: \w+\n"
    r"Location: InMemoryFileIndex \[(?P<roots>.*)\]\nReadSchema: struct<(?P<stored>.*)>\s+"
    r"(\(2\) ColumnarToRow.*\nInput .*\s+)?\(\d\) Project.*\nOutput \[\d+\]: \[(?P<selected>.*)\]\nInput .*\s*"
)
_HIDDEN = re.compile(r"/_[^/=]*$")
_RENAMED = re.compile(r"(?P<column>(?P<name>[^,:#]+)#\d+L?) AS spark_roc_(?P<role>\w+)#\d+L?")


class PlainFiles(NamedTuple):
    uris: list[str]
    columns: dict[str, FileColumn]  # by role
    is_regular: bool  # if not, Spark may list a file that it skips, or list once a file that it reads twice


def find_plain_files(rows: ParsedRows) -> PlainFiles:
    if rows.settings.classes:
        raise ShortcutError("there are several classes")
    used = rows.used_columns()
    plan = _PLAIN_SCAN.fullmatch(explain_plan(used.toDF(*(f"spark_roc_{role}" for role in used.columns)), "FORMATTED"))
    if plan is None:
        raise ShortcutError("the input is more than a plain read of Parquet files")
    renamed = [_RENAMED.fullmatch(each) for each in plan["selected"].split(", ")]
    columns, scanned = {}, set(plan["scanned"].split(", "))
    for field, found in zip(used.schema, renamed, strict=False):
        if not found or found["role"] != field.name or found["column"] not in scanned:
            raise ShortcutError("a column is computed, or lies inside another")
        if "parquet.field.id" in field.metadata:
            raise ShortcutError("Spark may match the columns by their ids")
        is_stored = f",{found['name']}:" in f",{plan['stored']}"
        columns[field.name] = FileColumn(found["name"], field.dataType.simpleString(), not is_stored)
    listed = used.inputFiles()
    uris = sorted(uri for uri in listed if not _HIDDEN.search(uri))
    if not 0 < len(uris) <= MAX_FILES:
        raise ShortcutError(f"there are {len(uris):,} files")
    if others := {urlsplit(uri).scheme for uri in uris} - set(STORES):
        raise ShortcutError(f"only Spark can reach a store of the kind {min(others)}:")
    layouts = {tuple(folder.partition("=")[:2] for folder in uri.split("/")[:-1]) for uri in uris}
    return PlainFiles(
        uris, columns, is_regular="," not in plan["roots"] and len(layouts) == 1 and len(uris) == len(listed)
    )


# Up to this size, Spark's feed is done before a worker has looked at the files.
SMALL_BYTES = 2 << 20
TASK_ROWS, MAX_TASKS = 8_000_000, 20_000
_OPENING_A_FILE = 20_000  # takes as long as reading this many rows
_SAMPLE_ROWS, _SAMPLED_PLACES = 1 << 16, 16
_FILES_SURVEYED_AT_ONCE, _MAX_SURVEY_TASKS = 64, 256
_MAX_LABELS = 100


class ParquetFeed(Feed):
    """Raises ShortcutError unless it is certain to give the rows that Spark would."""

    def __init__(self, rows: ParsedRows) -> None:
        self._plain = find_plain_files(rows)
        super().__init__(rows)
        if super().estimate_bytes() < SMALL_BYTES:
            raise ShortcutError("the input is small")
        log_phase("Looking at the files")
        reader = Reader(rows.settings, self._plain.columns)
        self.files, samples = self._survey(reader)
        self.rows = sum(sum(file.group_rows) for file in self.files)
        self._check_store()
        # Local files were checked before either feed was chosen.
        is_certain = self._plain.is_regular and are_checked(self.spark, self._plain.uris)
        if not is_certain and self.frame.count() != self.rows:
            if self._plain.is_regular:
                raise refuse_rewritten_file("A file of the input")
            raise ShortcutError("Spark skips some of the files, or reads some twice")
        try:
            first = {role: pa.concat_arrays([sample[role] for sample in samples]) for role in reader.columns}
            labels = None if rows.settings.trials is not None else _encode_labels(rows, first["label"])
            self._first = build_batch(first, labels, rows.settings)
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise ShortcutError(f"the files' first rows are of an unusual kind: {error}") from None
        self._reader = replace(reader, labels=labels)
        note_input(self.rows, "rows")

    def read_first_rows(self) -> tuple[pa.RecordBatch, bool]:
        """Those of some row groups from all over the input."""
        return self._first, False

    def sample(self, share: float) -> pa.RecordBatch:
        tasks, types = self.plan_tasks(), {name: self.types[name] for name in self._first.schema.names}
        drawn = self._number_tasks(tasks).mapInArrow(partial(_draw_sample, self._reader, tasks, share), to_ddl(types))
        return to_batch(drawn.collect(), self._first.schema)

    def estimate_bytes(self) -> float:
        return float(self.rows * self._first.nbytes / self._first.num_rows)

    def build_pieces(self, work: Work) -> DataFrame:
        tasks = self.plan_tasks()
        return map_partitions(self._number_tasks(tasks), partial(self._reader.map_files, work, tasks))

    def check_all_read(self, stats: RunStats) -> None:
        if stats.read_fault:
            raise ShortcutError(stats.read_fault)
        if stats.input_rows != self.rows:
            raise ShortcutError("the files do not hold as many rows as they say")

    def plan_tasks(self) -> list[bytes]:
        """Runs of row groups. Each is pickled apart, so that a worker unpacks only its own."""
        most = max(TASK_ROWS, self.rows / MAX_TASKS)
        tasks: list[dict[int, list[int]]] = [{}]
        load = 0
        for position, file in enumerate(self.files):
            for group in np.flatnonzero(file.group_rows).tolist():
                if load >= most:
                    tasks.append({})
                    load = 0
                load += file.group_rows[group] + _OPENING_A_FILE * (position not in tasks[-1])
                tasks[-1].setdefault(position, []).append(group)
        return [pickle.dumps([(*self.files[at][:3], groups) for at, groups in task.items()]) for task in tasks]

    def _number_tasks(self, tasks: list[bytes]) -> DataFrame:
        return self.spark.range(len(tasks), numPartitions=len(tasks))

    def _survey(self, reader: Reader) -> tuple[list[FileInfo], list[pa.RecordBatch]]:
        uris = self._plain.uris
        sampled = np.bincount(np.arange(_SAMPLED_PLACES) * len(uris) // _SAMPLED_PLACES, minlength=len(uris))
        wanted = list(zip(uris, sampled.tolist(), strict=True))
        count = min(math.ceil(len(uris) / _FILES_SURVEYED_AT_ONCE), _MAX_SURVEY_TASKS)
        tasks = [pickle.dumps(wanted[start::count]) for start in range(count)]
        work = partial(reader.survey, tasks, _SAMPLE_ROWS // _SAMPLED_PLACES)
        pieces = to_pieces(self._number_tasks(tasks).mapInArrow(work, PIECE_ROWS).collect())
        if faults := [piece.body.decode() for piece in pieces if piece.address == STATS]:
            raise ShortcutError(faults[0])
        found = [pickle.loads(piece.body) for piece in pieces]
        if not (samples := [sample for _, own in found for sample in own]):
            raise ShortcutError("the files that were looked at have no rows")
        return sorted(FileInfo(*listed) for listed, _ in found), samples

    def _check_store(self) -> None:
        """pyarrow knows nothing of Hadoop's settings, so for it the same address may name another store."""
        for file in {file.uri.split("/")[2]: file for file in self.files if not file.uri.startswith("file:")}.values():
            listing = self.spark.read.format("binaryFile").load(to_read_path(file.uri))
            size, seconds = listing.select("length", F.unix_seconds("modificationTime")).collect()[0]
            if (size, seconds) != (file.size, int(file.modified)):
                raise ShortcutError(f"a worker and Spark see different files at {file.uri}")


def _encode_labels(rows: ParsedRows, sampled: pa.Array) -> Labels:
    """Spark alone decides what a label means. A worker that meets another value gives up."""
    seen = pc.unique(sampled).drop_null()
    if len(seen) > _MAX_LABELS:
        raise ShortcutError(f"the label has more than {_MAX_LABELS} values")
    encoded = encode_label_values(rows.used_columns(), list(map(str, seen.to_pylist())), rows.settings.positive)
    values = pa.array([row.value for row in encoded], sampled.type if pa.types.is_decimal(sampled.type) else None)
    return Labels(values, np.array([row.code for row in encoded], np.int16))


def _draw_sample(
    reader: Reader, tasks: list[bytes], share: float, numbers: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    random = np.random.default_rng()
    for batch in reader.read_batches(tasks, [], numbers):
        yield batch.filter(random.random(batch.num_rows) < share)
