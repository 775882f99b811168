"""Reading Parquet files in a worker, with no JVM between them and NumPy.

Whatever goes wrong here is only reported. The driver then has Spark read the files, and Spark says what is wrong.
"""

import math
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.fs
import pyarrow.parquet as pq

from spark_roc._config.keys import CLUSTER
from spark_roc._config.messages import ShortcutError
from spark_roc._config.settings import Settings
from spark_roc._engines.arrow.arrays import OPS, Array
from spark_roc._engines.arrow.parquet.values import (
    KEY_ROLES,
    FileColumn,
    check_type,
    convert_column,
    read_folder_value,
)
from spark_roc._engines.arrow.shuffle import STATS, Piece, Work, name_sender, pack_pieces
from spark_roc._engines.arrow.stats import RunStats
from spark_roc._rows.codes import is_fit_count, is_fit_weight, is_positive, is_probability, split_weight

# Hadoop's name for each kind of store that pyarrow may reach, and pyarrow's.
STORES = {"file": "file", "hdfs": "hdfs", "s3": "s3", "s3a": "s3", "gs": "gs"}
READ_ROWS, READ_ROWS_WITH_TEXT = 1 << 17, 1 << 13
_MAX_SAMPLED_ROW_BYTES = 128


class FileInfo(NamedTuple):
    """What a worker saw of a file. It travels as a plain tuple."""

    uri: str
    size: int
    modified: float
    group_rows: list[int]


class Labels(NamedTuple):
    """Some values of the label, and the codes that Spark gives them. A missing label's is 0."""

    values: pa.Array
    codes: Array


@dataclass(frozen=True)
class Reader:
    settings: Settings
    columns: dict[str, FileColumn]  # by role
    labels: Labels | None = None
    _stores: dict[str, tuple[pa.fs.FileSystem, str]] = field(default_factory=dict)

    def survey(
        self, tasks: list[bytes], sample_rows: int, numbers: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """Each task is some files, with the number of each one's row groups to take `sample_rows` first rows of."""
        faults: list[str] = []
        for uri, sampled in _unpack_tasks(tasks, numbers):
            with _note_faults(faults, uri), self._open_file(uri) as (file, listed):
                filled = np.flatnonzero(listed.group_rows)
                groups = filled[np.unique(np.arange(sampled) * len(filled) // sampled)] if len(filled) else []
                firsts = (next(self._read(file, uri, [int(group)], sample_rows)) for group in groups)
                samples = [_cap_sample(pa.RecordBatch.from_pydict(first), sample_rows) for first in firsts]
                yield from pack_pieces([Piece(0, 0, 0, pickle.dumps((tuple(listed), samples)))])
            if faults:
                yield from pack_pieces([Piece(STATS, 0, 0, faults[0].encode())])
                return

    def map_files(
        self, work: Work, tasks: list[bytes], partition: int, numbers: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """What each task of the feed runs. `work` makes pieces of its rows, and the statistics tell of any fault."""
        faults: list[str] = []
        yield from work(partition, self.read_batches(tasks, faults, numbers))
        if faults:
            yield from pack_pieces([RunStats(read_fault=faults[0]).to_piece(name_sender(partition, 1))])

    def read_batches(
        self, tasks: list[bytes], faults: list[str], numbers: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """Each task is some files, as they were listed, with the row groups to read of each."""
        has_text = any(column.type in ("string", "binary") for column in self.columns.values())
        for uri, size, modified, groups in _unpack_tasks(tasks, numbers):
            with _note_faults(faults, uri), self._open_file(uri) as (file, listed):
                if (listed.size, listed.modified) != (size, modified):
                    raise ShortcutError(f"{uri} has changed since it was listed")
                for columns in self._read(file, uri, groups, READ_ROWS_WITH_TEXT if has_text else READ_ROWS):
                    yield build_batch(columns, self.labels, self.settings)
            if faults:
                return

    @contextmanager
    def _open_file(self, uri: str) -> Iterator[tuple[pq.ParquetFile, FileInfo]]:
        place = urlsplit(uri)
        if (root := f"{STORES[place.scheme]}://{place.netloc}/") not in self._stores:
            self._stores[root] = _connect_store(root)
        store, prefix = self._stores[root]
        path = prefix.rstrip("/") + unquote(place.path)
        with store.open_input_file(path) as stream:
            file = pq.ParquetFile(
                stream,
                buffer_size=1 << 20,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",
                **_choose_checks(store, path),
            )
            self._check(file)
            group_rows = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            yield file, FileInfo(uri, stream.size(), store.get_file_info(path).mtime_ns / 1e9, group_rows)

    def _check(self, file: pq.ParquetFile) -> None:
        schema = file.schema_arrow
        names, spellings = set(schema.names), Counter(map(str.lower, schema.names))
        is_foreign = not (file.metadata.created_by or "").startswith("parquet-mr")
        for column in (column for column in self.columns.values() if not column.is_in_folders):
            # Whether Spark minds the case of a name is a setting, which not every platform lets us read.
            if column.name not in names or spellings[column.name.lower()] > 1:
                raise ShortcutError(f"a file does not have exactly one column spelt {column.name!r}")
            check_type(column, schema.field(column.name).type)
            # Another setting makes Spark shift such times, unless its own library wrote them.
            if column.type == "timestamp" and is_foreign and any(leaf.physical_type == "INT96" for leaf in file.schema):
                raise ShortcutError(f"{column.name!r} may hold times of no certain zone")

    def _read(self, file: pq.ParquetFile, uri: str, groups: list[int], rows: int) -> Iterator[dict[str, pa.Array]]:
        path = unquote(urlsplit(uri).path)
        constants = {each.name: read_folder_value(each, path) for each in self.columns.values() if each.is_in_folders}
        names = list({column.name for column in self.columns.values()} - set(constants))
        if not names:
            raise ShortcutError("the folders' names hold every column")
        for batch in file.iter_batches(rows, groups, names, use_threads=False):
            found = {name: batch[name] for name in names}
            found |= {name: pa.repeat(value, batch.num_rows) for name, value in constants.items()}
            yield {
                role: convert_column(role, each, found[each.name], self.settings) for role, each in self.columns.items()
            }


def build_batch(columns: dict[str, pa.Array], labels: Labels | None, settings: Settings) -> pa.RecordBatch:
    """What `_rows/observations.py` makes of such columns, with NaN for the score of an invalid row."""
    numbers = {
        role: values.to_numpy(zero_copy_only=False)
        for role, values in columns.items()
        if role.startswith(("score", "weight")) or (role == "label" and labels is None)
    }
    codes = np.zeros(len(columns["label"]), np.int16) if labels is None else _encode_labels(columns["label"], labels)
    is_valid = is_fit_count(numbers["label"], numbers["weight"]) if labels is None else codes != 0
    fed = {"label_code": codes}
    if settings.weighted:
        weight = numbers["weight"]
        is_valid &= is_fit_weight(weight)
        positives = numbers["label"] if labels is None else is_positive(codes)
        fed["pos"], fed["neg"] = split_weight(OPS.where, positives, weight, settings)
    scores = {f"score{position}": sign for position, sign in enumerate(settings.signs)}
    if CLUSTER in columns:
        is_valid &= columns[CLUSTER].is_valid().to_numpy(zero_copy_only=False)
    for name in scores if settings.probability else ():
        numbers[name] = OPS.where(is_probability(numbers[name]), numbers[name], math.nan)
    for name in scores if settings.baseline is not None else ():
        is_valid &= ~np.isnan(numbers[name])
    for name, sign in scores.items():
        fed[name] = OPS.where(is_valid, numbers[name] if sign > 0 else -numbers[name], math.nan)
    keys = {role: values for role, values in columns.items() if role.startswith(KEY_ROLES)}
    return pa.RecordBatch.from_pydict(fed | keys)


def _encode_labels(values: pa.Array, known: Labels) -> Array:
    if pa.types.is_integer(values.type) and len(values) and not values.null_count:
        integers, codes = values.to_numpy(), dict(zip(known.values.to_pylist(), known.codes.tolist(), strict=True))
        # The usual 0 and 1 need no lookup.
        if integers.min() >= 0 and integers.max() <= 1:
            return np.asarray(integers.astype(np.int16) * np.int16(codes[1] - codes[0]) + np.int16(codes[0]))
    positions = pc.index_in(values.cast(known.values.type), known.values)
    if positions.null_count > values.null_count:
        raise ShortcutError("the label has values that the first rows of the files do not show")
    return np.asarray(np.append(known.codes, np.int16(0)).take(positions.fill_null(-1).to_numpy()))


def _connect_store(root: str) -> tuple[pa.fs.FileSystem, str]:
    store, prefix = pa.fs.FileSystem.from_uri(root)
    return store, prefix


def _choose_checks(store: pa.fs.FileSystem, path: str) -> dict[str, bool]:
    """Where Hadoop keeps a checksum beside a file, Spark would notice damage. So must we, which needs pyarrow 15."""
    folder, _, name = path.rpartition("/")
    is_summed = store.type_name == "local" and store.get_file_info(f"{folder}/.{name}.crc").is_file
    return {"page_checksum_verification": True} if is_summed else {}


def _unpack_tasks(tasks: list[bytes], numbers: Iterable[pa.RecordBatch]) -> list[tuple]:  # type: ignore[type-arg]
    return [part for batch in numbers for number in batch[0].to_pylist() for part in pickle.loads(tasks[number])]


def _cap_sample(sample: pa.RecordBatch, rows: int) -> pa.RecordBatch:
    # Unlike a slice, `take` leaves the other rows behind.
    most = math.ceil(sample.num_rows * rows * _MAX_SAMPLED_ROW_BYTES / sample.nbytes)
    return sample.take(np.arange(min(sample.num_rows, most)))


@contextmanager
def _note_faults(faults: list[str], uri: str) -> Iterator[None]:
    try:
        yield
    except ShortcutError as error:
        faults.append(str(error))
    except Exception as error:  # whatever it is, Spark may still be able to read the file
        faults.append(f"a worker cannot read {uri}: {str(error).partition(chr(10))[0]}")
