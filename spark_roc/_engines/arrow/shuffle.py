"""What workers send each other through Spark's shuffle: observations, finished rows and the run's statistics.

Each is packed as a piece, with the address of the task that is to get it.
"""

import gc
import json
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import StrEnum, auto
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from spark_roc._config.settings import Settings
from spark_roc._engines.arrow.arrays import MERGE_FUNCTIONS, Array, Table, count_rows, merge_runs, split_slices
from spark_roc._engines.arrow.buckets import count_buckets
from spark_roc._engines.arrow.keys import KeyedTable, Keys, gather_parts
from spark_roc._engines.arrow.observations import CHECKSUM_SPAN, CurveKind, CurveSet, add_weighted_counts
from spark_roc._engines.arrow.plan import Offsets, Part, Partitioner
from spark_roc._engines.arrow.sort import ClassScores, collapse_many_ties
from spark_roc._metrics.cautions import CAUTIONS
from spark_roc._metrics.sweep import TOTALS, Terms

# From a partition's number and its rows to pieces.
Work: TypeAlias = Callable[[int, Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]

# A piece travels in Spark rows of this size, and a shorter row ends it. Spark batches by counting rows, so this keeps
# its batches small whatever a partition holds, and lets a `limit` count bytes.
ROW_BYTES = 1024
ROW_COLUMNS = {"address": "bigint", "sender": "bigint", "position": "int", "checksum": "bigint", "data": "binary"}
_BATCH_BYTES = 8 << 20


class Stage(StrEnum):
    """What the pieces hold that a stage receives, in the order of the stages."""

    OBSERVATIONS = auto()
    PLACEMENTS = auto()
    CLUSTERS = auto()
    SEGMENTS = auto()
    MEMBERS = auto()


# Every kind of piece. Of the finished ones, the first are the first to be collected.
KINDS: tuple[str, ...] = (
    *Stage,
    *("stats", "cluster_errors", "pooled_classes", "summary", "comparison", "group_auc", "operating_points", "bands"),
    *("curve", "buckets"),
)
KIND_SHIFT, _CURVE_SET_SHIFT = 56, 32


class Address(NamedTuple):
    kind: str
    curve_set: int
    part_number: int

    @classmethod
    def from_number(cls, number: int) -> "Address":
        return cls(KINDS[number >> KIND_SHIFT], number % (1 << KIND_SHIFT) >> _CURVE_SET_SHIFT, number % (1 << 32))

    @property
    def number(self) -> int:
        return KINDS.index(self.kind) << KIND_SHIFT | self.curve_set << _CURVE_SET_SHIFT | self.part_number


STATS = Address("stats", 0, 0).number


class Piece(NamedTuple):
    address: int
    sender: int  # unique among those that send to the address
    checksum: int  # of the rows that the sender had seen
    body: bytes


def name_sender(partition: int, number: int) -> int:
    """Never at random: Spark takes a retried task that sends other bytes for a fault."""
    return partition << 32 | number


def prepare_worker() -> None:
    # Once it has freed a block this large, glibc reuses smaller ones. Fresh pages would cost a quarter of the time.
    np.empty(31 << 20, np.uint8)
    if not gc.get_freeze_count():  # Spark collects garbage after each task, which would walk all of pandas
        gc.freeze()


def pack_pieces(pieces: Iterable[Piece]) -> Iterator[pa.RecordBatch]:
    waiting: list[Piece] = []
    size = position = 0
    for piece in pieces:
        waiting.append(piece)
        size += len(piece.body)
        if size >= _BATCH_BYTES:
            batch = _pack_batch(waiting, position)
            waiting, size, position = [], 0, position + batch.num_rows
            yield batch
    if waiting:
        yield _pack_batch(waiting, position)


def unpack_pieces(batches: Iterable[pa.RecordBatch]) -> Iterator[Piece]:
    """The rows must be sorted by address, sender and position. A last piece that lacks its end is left out."""
    begun: list[memoryview] = []
    for batch in (batch for batch in batches if batch.num_rows):
        data = batch["data"].cast(pa.large_binary())
        offsets = np.frombuffer(data.buffers()[1], np.int64)[data.offset :][: len(data) + 1]
        content, start = memoryview(data.buffers()[2] or b""), offsets[0]
        ends = np.flatnonzero(np.diff(offsets) < ROW_BYTES)
        labels = (batch[name].to_numpy()[ends].tolist() for name in ("address", "sender", "checksum"))
        for end, *label in zip(offsets[ends + 1].tolist(), *labels, strict=True):
            yield Piece(label[0], label[1], label[2], b"".join([*begun, content[start:end]]))
            begun, start = [], end
        begun.append(content[start : offsets[-1]])


def _pack_batch(pieces: list[Piece], position: int) -> pa.RecordBatch:
    addresses, senders, checksums, bodies = zip(*pieces, strict=True)
    sizes = np.array([len(body) for body in bodies])
    counts = sizes // ROW_BYTES + 1
    row_sizes = np.full(counts.sum(), ROW_BYTES)
    row_sizes[np.cumsum(counts) - 1] = sizes % ROW_BYTES
    offsets = np.concatenate([[0], np.cumsum(row_sizes)]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(bodies))]
    return pa.RecordBatch.from_pydict(
        {
            "address": np.repeat(addresses, counts),
            "sender": np.repeat(senders, counts),
            "position": np.arange(position, position + len(row_sizes), dtype=np.int32),
            "checksum": np.repeat(checksums, counts),
            "data": pa.Array.from_buffers(pa.binary(), len(row_sizes), buffers),
        }
    )


def compress_table(rows: KeyedTable, key_names: list[str], constants: Mapping[str, object]) -> bytes:
    """Finished rows as compressed Arrow, with each key once. NaN becomes null."""
    curve = pa.array(rows.table["curve"], pa.int32())
    columns = {name: pa.DictionaryArray.from_arrays(curve, key) for name, key in zip(key_names, rows.keys, strict=True)}
    columns |= {name: pa.array(values, from_pandas=True) for name, values in rows.table.items() if name != "curve"}
    columns |= {name: pa.repeat(value, len(curve)) for name, value in constants.items() if value is not None}
    batch, sink = pa.RecordBatch.from_pydict(columns), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def restore_tables(bodies: Iterable[bytes], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """What `compress_table` was given, with null for the columns that it was not."""
    for body in bodies:
        batch = pa.ipc.open_stream(body).read_next_batch()
        keys = [column.dictionary for column in batch.columns if pa.types.is_dictionary(column.type)]
        row_bytes = 8 * len(schema) + sum(key.nbytes // len(key) for key in keys)
        for rows in split_slices(batch.num_rows, _BATCH_BYTES // row_bytes + 1):
            part = batch[rows]
            columns = [
                part[name].cast(kind) if name in part.schema.names else pa.nulls(part.num_rows, kind)
                for name, kind in zip(schema.names, schema.types, strict=True)
            ]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)


_STAT_MERGES: dict[str, str] = {
    **TOTALS,
    **CAUTIONS,
    **dict.fromkeys(("input_rows", "input_bytes", "unlabelled", "checksum", "bytes", "undelivered"), "sum"),
    **dict.fromkeys(("figure", "positives", "negatives", "too_large", "most_seen"), "max"),
    "least_seen": "min",
    "unread": "any",  # why a worker could not read a file
}
# Python's own integers cannot overflow, which keeps the checksum exact.
_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {**MERGE_FUNCTIONS, "sum": operator.add, "or": operator.or_}
_FUNCTIONS["any"] = min


class RunStats:
    def __init__(self, scores: int) -> None:
        self.by_score: list[dict[str, Any]] = [{} for _ in range(scores)]

    def note(self, score: int, stats: Mapping[str, Any]) -> None:
        known = self.by_score[score]
        for name, value in stats.items():
            known[name] = _FUNCTIONS[_STAT_MERGES[name]](known[name], value) if name in known else value

    def note_curves(self, score: int, terms: Terms, curves: int) -> None:
        self.note(
            score, {name: value[0] for name, value in merge_runs(terms, _STAT_MERGES, np.zeros(1, int), curves).items()}
        )

    def note_seen(self, checksum: int) -> None:
        """Says that some part of the result was made from rows with this checksum."""
        self.note(0, dict.fromkeys(("least_seen", "most_seen"), float(checksum)))

    def add(self, body: bytes) -> None:
        for score, stats in enumerate(json.loads(body)):
            self.note(score, stats)

    def to_piece(self, sender: int) -> Piece:
        return Piece(STATS, sender, 0, json.dumps(self.by_score).encode())

    @property
    def input_rows(self) -> int:
        return int(self.by_score[0].get("input_rows", 0))

    @property
    def checksum(self) -> int:
        return int(self.by_score[0].get("checksum", 0) % CHECKSUM_SPAN)

    @property
    def is_one_input(self) -> bool:
        """False if a task ran twice on rows that differed, and each attempt fed a part of the result."""
        seen = {self.by_score[0].get(name, 0) for name in ("least_seen", "most_seen")}
        return seen == {self.checksum} and not self.by_score[0].get("undelivered")

    @property
    def is_too_large(self) -> bool:
        """Whether a range or shard had more than a worker may hold, so that nothing of this round can be used."""
        return any(stats.get("too_large") for stats in self.by_score)


class Message(NamedTuple):
    kind: str
    curve_set: CurveSet
    part_number: int
    content: Any  # plain tuples, since the executors cannot import our classes by name


def shrink_observations(curve_set: CurveSet, settings: Settings, observations: Table) -> Table:
    """Into buckets, or else without its ties if it has many."""
    if settings.method != "bucket":
        return collapse_many_ties(observations)
    is_stored = curve_set.kind == CurveKind.MAIN
    counts = count_buckets(observations, settings, with_sums=is_stored and settings.probability)
    return {name: column for name, column in counts.items() if is_stored or name not in ("lowest", "highest")}


class _Sent(NamedTuple):
    """One batch's part for one address. It travels as a plain tuple."""

    keys: Keys
    table: Table | None
    class_scores: tuple[Array, Array, int] | None  # in place of the table
    offsets: tuple[int, Array] | None
    clusters: pa.Array | None

    def to_table(self) -> Table | None:
        return ClassScores(*self.class_scores).to_table() if self.class_scores else self.table


def send_observations(
    stage: Stage, curve_set: CurveSet, partitioner: Partitioner, observations: KeyedTable, clusters: pa.Array | None
) -> Iterator[Message]:
    for number, (keys, rows, offsets) in partitioner.split(observations, to_all=stage == Stage.OBSERVATIONS):
        sent = _Sent([], None, None, offsets and (offsets.curve, offsets.weights), None)
        if isinstance(rows, ClassScores):
            if len(rows.pos) or len(rows.neg) or rows.dropped:
                sent = sent._replace(keys=keys, class_scores=(rows.pos, rows.neg, rows.dropped))
        elif count_rows(rows):
            own = clusters.take(rows.pop("cluster")) if clusters is not None and "cluster" in rows else None
            sent = sent._replace(keys=keys, table=rows, clusters=own)
        yield Message(stage, curve_set, number, tuple(sent))


def receive_observations(contents: list[Any]) -> tuple[Part, pa.Array | None] | None:
    """All that was sent to one address, as one, with its rows' clusters. None if that has no rows."""
    every = [_Sent(*content) for content in contents]
    contents.clear()
    offsets = _add_offsets([Offsets(*each.offsets) for each in every if each.offsets])
    if not (filled := [each for each in every if each.table or each.class_scores]):
        return None
    if all(each.class_scores for each in filled):
        pos, neg, dropped = zip(*(each.class_scores for each in filled if each.class_scores), strict=True)
        return Part(filled[0].keys, ClassScores(np.concatenate(pos), np.concatenate(neg), sum(dropped)), offsets), None
    parts = [KeyedTable(each.keys, table) for each in filled if (table := each.to_table())]
    if any("pos_rows" in part.table for part in parts):
        parts = [KeyedTable(keys, add_weighted_counts(table)) for keys, table in parts]
    keys, table = gather_parts(parts)
    if not (clusters := [each.clusters for each in filled if each.clusters is not None]):
        return Part(keys, table, offsets), None
    return Part(keys, table | {"cluster": np.arange(count_rows(table))}, offsets), pa.concat_arrays(clusters)


def _add_offsets(every: list[Offsets]) -> Offsets | None:
    if not every:
        return None
    return Offsets(every[0].curve, np.cumsum([offsets.weights for offsets in every], axis=0)[-1])
