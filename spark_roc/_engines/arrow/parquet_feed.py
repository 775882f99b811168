"""The feed for plain Parquet files: Spark lists them and schedules the tasks, and the workers read them."""

import math
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.arrow.feed import Feed
from spark_roc._engines.arrow.plain_files import plain_files
from spark_roc._engines.arrow.rows import PIECE_ROWS, as_batch, as_ddl, as_pieces, map_partitions
from spark_roc._kernels.facts import Facts
from spark_roc._kernels.parquet_files import Listed, Reader, Work
from spark_roc._kernels.parquet_values import Labels, as_fed
from spark_roc._kernels.pieces import FACTS
from spark_roc._model.errors import ShortcutError
from spark_roc._model.patterns import from_uri
from spark_roc._model.progress import note_input, phase
from spark_roc._rows.labels import marks_of
from spark_roc._rows.observations import ParsedRows
from spark_roc._rows.rewritten_files import are_checked, refuse_rewritten_file

# Up to this size, Spark's feed is done before a worker has looked at the files.
SMALL_BYTES = 2 << 20
TASK_ROWS, MOST_TASKS = 8_000_000, 20_000
_OPENING_A_FILE = 20_000  # takes as long as reading this many rows
_SAMPLE_ROWS, _SAMPLED_PLACES = 1 << 16, 16
_FILES_SURVEYED_AT_ONCE, _MOST_SURVEY_TASKS = 64, 256
_MOST_LABELS = 100


class ParquetFeed(Feed):
    """Raises ShortcutError unless it is certain to give the rows that Spark would."""

    def __init__(self, rows: ParsedRows) -> None:
        self._plain = plain_files(rows)
        super().__init__(rows)
        if super().estimated_bytes() < SMALL_BYTES:
            raise ShortcutError("the input is small")
        phase("Looking at the files")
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
            labels = None if rows.settings.trials is not None else _labels(rows, first["label"])
            self._first = as_fed(first, labels, rows.settings)
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise ShortcutError(f"the files' first rows are of an unusual kind: {error}") from None
        self._reader = replace(reader, labels=labels)
        note_input(self.rows, "rows")

    def first_rows(self) -> tuple[pa.RecordBatch, bool]:
        """Those of some row groups from all over the input."""
        return self._first, False

    def sample(self, share: float) -> pa.RecordBatch:
        tasks, types = self.tasks(), {name: self.types[name] for name in self._first.schema.names}
        drawn = self._numbers(tasks).mapInArrow(partial(_drawn, self._reader, tasks, share), as_ddl(types))
        return as_batch(drawn.collect(), self._first.schema)

    def estimated_bytes(self) -> float:
        return float(self.rows * self._first.nbytes / self._first.num_rows)

    def pieces(self, work: Work) -> DataFrame:
        tasks = self.tasks()
        return map_partitions(self._numbers(tasks), partial(self._reader.into, work, tasks))

    def check_all_read(self, facts: Facts) -> None:
        if fault := facts.by_score[0].get("unread"):
            raise ShortcutError(fault)
        if facts.input_rows != self.rows:
            raise ShortcutError("the files do not hold as many rows as they say")

    def tasks(self) -> list[bytes]:
        """Runs of row groups. Each is pickled apart, so that a worker unpacks only its own."""
        most = max(TASK_ROWS, self.rows / MOST_TASKS)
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

    def _numbers(self, tasks: list[bytes]) -> DataFrame:
        return self.spark.range(len(tasks), numPartitions=len(tasks))

    def _survey(self, reader: Reader) -> tuple[list[Listed], list[pa.RecordBatch]]:
        uris = self._plain.uris
        sampled = np.bincount(np.arange(_SAMPLED_PLACES) * len(uris) // _SAMPLED_PLACES, minlength=len(uris))
        wanted = list(zip(uris, sampled.tolist(), strict=True))
        count = min(math.ceil(len(uris) / _FILES_SURVEYED_AT_ONCE), _MOST_SURVEY_TASKS)
        tasks = [pickle.dumps(wanted[start::count]) for start in range(count)]
        work = partial(reader.survey, tasks, _SAMPLE_ROWS // _SAMPLED_PLACES)
        pieces = as_pieces(self._numbers(tasks).mapInArrow(work, PIECE_ROWS).collect())
        if faults := [piece.body.decode() for piece in pieces if piece.address == FACTS]:
            raise ShortcutError(faults[0])
        found = [pickle.loads(piece.body) for piece in pieces]
        if not (samples := [sample for _, own in found for sample in own]):
            raise ShortcutError("the files that were looked at have no rows")
        return sorted(Listed(*listed) for listed, _ in found), samples

    def _check_store(self) -> None:
        """pyarrow knows nothing of Hadoop's settings, so for it the same address may name another store."""
        for file in {file.uri.split("/")[2]: file for file in self.files if not file.uri.startswith("file:")}.values():
            listing = self.spark.read.format("binaryFile").load(from_uri(file.uri))
            size, seconds = listing.select("length", F.unix_seconds("modificationTime")).collect()[0]
            if (size, seconds) != (file.size, int(file.modified)):
                raise ShortcutError(f"a worker and Spark see different files at {file.uri}")


def _labels(rows: ParsedRows, sampled: pa.Array) -> Labels:
    """Spark alone decides what a label means. A worker that meets another value gives up."""
    seen = pc.unique(sampled).drop_null()
    if len(seen) > _MOST_LABELS:
        raise ShortcutError(f"the label has more than {_MOST_LABELS} values")
    marked = marks_of(rows.used_columns(), list(map(str, seen.to_pylist())), rows.settings.positive)
    values = pa.array([row.value for row in marked], sampled.type if pa.types.is_decimal(sampled.type) else None)
    return Labels(values, np.array([row.mark for row in marked], np.int16))


def _drawn(
    reader: Reader, tasks: list[bytes], share: float, numbers: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    random = np.random.default_rng()
    for batch in reader.batches(tasks, [], numbers):
        yield batch.filter(random.random(batch.num_rows) < share)
