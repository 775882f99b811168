"""Packed rows: sorted NumPy arrays as binary values, so that Spark shuffles few large rows and not billions of small.

This code runs in Python workers. A *pile* is a two-dimensional array with a column per observation. Its first row is
the rank, which is minus the score, so that NumPy's ascending order is the order of the sweep. Other rows ride along.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spark_roc._errors import INPUT_CHANGED
from spark_roc._stages.ranges import Range

Array: TypeAlias = NDArray[Any]
PACKED_SCHEMA = "range int, is_positive boolean, height int, data binary"
FLUSH_ROWS = 2_000_000


class Piece(NamedTuple):
    """The part of a pile that lies in one range."""

    range: int
    is_positive: bool
    pile: Array


class Cutter:
    def __init__(self, ranges: Sequence[Range]) -> None:
        self._curves = {}
        for curve, own in groupby(ranges, lambda part: part.curve):
            parts = list(own)
            self._curves[curve] = parts[0].range, np.array([-part.lowest for part in parts[:-1]])

    def cut(self, curve: int, is_positive: bool, pile: Array) -> Iterator[Piece]:
        if curve not in self._curves:
            raise RuntimeError(INPUT_CHANGED)
        first, last_ranks = self._curves[curve]
        pile = sort_pile(pile)
        ends = [0, *np.searchsorted(pile[0], last_ranks, side="right"), pile.shape[1]]
        for position, (start, end) in enumerate(pairwise(ends)):
            if end > start:
                yield Piece(first + position, is_positive, pile[:, start:end])


def sort_pile(pile: Array) -> Array:
    # Sorting values is several times as fast as sorting indices, which is why the classes travel apart.
    return np.sort(pile) if len(pile) == 1 else np.take(pile, np.argsort(pile[0]), axis=1)


def read_piles(batches: Iterable[pa.RecordBatch], scores: Sequence[str]) -> Iterator[list[tuple[int, bool, Array]]]:
    """Observations as (curve, is_positive, pile), a flush at a time. A pile holds ranks, then weights if any."""
    for flush in _flushes(batches):
        columns = {name: flush[name].to_numpy() for name in flush.column_names}
        piles = []
        for curve, rows in _by_curve(columns):
            for side, is_positive in (("pos", True), ("neg", False)):
                weights = [rows[side]] if side in rows else []
                chosen = np.flatnonzero(weights[0] if weights else rows["is_positive"] == is_positive)
                pile = np.stack([values.take(chosen) for values in (*(rows[name] for name in scores), *weights)])
                pile[: len(scores)] *= -1
                piles.append((curve, is_positive, pile))
        yield piles


def pack(pieces: Iterable[Piece]) -> pa.RecordBatch:
    rows = [(piece.range, piece.is_positive, len(piece.pile), piece.pile.tobytes()) for piece in pieces]
    types = (pa.int32(), pa.bool_(), pa.int32(), pa.binary())
    arrays = [pa.array([row[at] for row in rows], kind) for at, kind in enumerate(types)]
    return pa.RecordBatch.from_arrays(arrays, names=["range", "is_positive", "height", "data"])


def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, Array, Array]]:
    """From packed rows sorted by range: each range with its positives and its negatives, as runs of sorted ranks."""
    for number, own in groupby(_pieces(batches), itemgetter(0)):
        pieces = list(own)
        empty = pieces[0].pile[:, :0]
        positives, negatives = (
            np.concatenate([empty, *(piece.pile for piece in pieces if piece.is_positive == side)], axis=1)
            for side in (True, False)
        )
        yield number, positives, negatives


def as_batch(columns: dict[str, Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.array(values) for values in columns.values()], names=list(columns))


def _pieces(batches: Iterable[pa.RecordBatch]) -> Iterator[Piece]:
    for batch in batches:
        numbers, sides, heights = (column.to_pylist() for column in batch.columns[:3])
        for number, is_positive, height, data in zip(numbers, sides, heights, batch.column(3), strict=True):
            yield Piece(number, is_positive, np.frombuffer(data.as_buffer()).reshape(height, -1))


def _flushes(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        rows += batch.num_rows
        if rows >= FLUSH_ROWS:
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
    if rows:
        yield pa.Table.from_batches(waiting)


def _by_curve(columns: dict[str, Array]) -> Iterator[tuple[int, dict[str, Array]]]:
    """A plan with one curve leaves out the column `curve`: each column costs the JVM time."""
    if "curve" not in columns:
        yield 0, columns
        return
    order = np.argsort(columns["curve"], kind="stable")
    curves = columns["curve"][order]
    for rows in np.split(order, np.flatnonzero(curves[1:] != curves[:-1]) + 1):
        yield int(columns["curve"][rows[0]]), {name: values.take(rows) for name, values in columns.items()}
