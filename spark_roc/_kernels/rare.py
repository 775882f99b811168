"""A curve with few positives, from two reads and no shuffle of the negatives.

No figure of the summary depends on the order of the negatives between two positives, so it is enough to count them.
Only the thinned curve has points in such a gap. The first read shows where those lie, and the second keeps the
negatives there, so that every table is the one that a whole sort gives.
"""

import math
import pickle
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from spark_roc._kernels.arrays import OPS, Array, Table, concatenated, scrambled, slices, take
from spark_roc._kernels.facts import Facts
from spark_roc._kernels.families import Family
from spark_roc._kernels.keys import Keyed
from spark_roc._kernels.measuring import Measurer
from spark_roc._kernels.observations import CHECKSUM_SPAN, Flush
from spark_roc._kernels.pieces import FACTS, Address, Piece, as_rows, from_rows, reusing_memory
from spark_roc._kernels.sorting import collapsed, in_order
from spark_roc._metrics.counts import SIDES
from spark_roc._metrics.curve import cell
from spark_roc._metrics.summary import Summary
from spark_roc._model.errors import ShortcutError
from spark_roc._model.settings import Settings

FAMILY = Family("curves", 0, False)
# Of the ranks that one read keeps: first those of the positives, then those of the negatives near the curve's points.
MOST_BYTES = 16 << 20
SORTED_AT_ONCE = 4_000_000
_ENDS = np.array([-math.inf, math.inf])


@dataclass(frozen=True)
class Read:
    """Counts the negatives at each edge and before it. All its arrays are sorted ranks."""

    settings: Settings
    edges: Array
    keeps_positives: bool = False
    landmarks: Array = field(default_factory=lambda: np.zeros(0))  # edges for which to find the last negative before
    close_ups: Array = field(default_factory=lambda: np.zeros((0, 2)))  # pairs of landmarks, to keep what lies between

    def on_executor(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        reusing_memory()
        facts, counts, positives = Facts(1), self.counted(np.zeros(0)), [np.zeros(0)]
        waiting, filled = np.empty(max(SORTED_AT_ONCE, 6 * len(self.edges))), 0
        for batch in (whole[rows] for whole in batches for rows in slices(whole.num_rows, SORTED_AT_ONCE)):
            flush = Flush([batch], self.settings)
            observations = flush.observations(FAMILY).table
            pos, neg = (observations["rank"][observations[side]] for side in SIDES)
            # The reader holds each file to its size and time. This sum is for a change that keeps both.
            checksum = int(scrambled(pos).sum()) + int(neg.view(np.uint64).sum())
            facts.note(0, {"input_rows": flush.rows, "checksum": checksum % CHECKSUM_SPAN, "marks": flush.marks(0)})
            facts.note(0, {"unlabelled": flush.unlabelled()})
            if self.keeps_positives and 8 * sum(map(len, positives)) <= MOST_BYTES:
                positives.append(pos)
            if filled + len(neg) > len(waiting):
                counts, filled = _added(counts, self.counted(waiting[:filled])), 0
            waiting[filled : filled + len(neg)] = neg
            filled += len(neg)
        counts = _added(counts, self.counted(waiting[:filled]))
        yield from as_rows([_piece(counts | {"kept": _capped(counts["kept"], *positives)}), facts.piece])

    def counted(self, rank: Array) -> Table:
        """Sorts the negatives' ranks in place."""
        rank.sort()
        starts = np.searchsorted(rank, self.edges)
        stops, is_tied = starts.copy(), _at(rank, starts) == self.edges
        stops[is_tied] = np.searchsorted(rank, self.edges[is_tied], side="right")
        between = starts - np.append(0, stops[:-1])
        gaps = np.searchsorted(self.edges, self.close_ups)
        kept = [rank[start:stop] for start, stop in zip(stops[gaps[:, 0]], starts[gaps[:, 1]], strict=True)]
        last = _at(rank, np.searchsorted(rank, self.landmarks) - 1)
        return {"between": between, "tied": stops - starts, "last": last, "kept": _capped(np.zeros(0), *kept)}


def add_up(rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The counts of all tasks as one piece. The facts pass through."""
    total = None
    for piece in from_rows(rows):
        if piece.address == FACTS:
            yield from as_rows([piece])
        else:
            total = pickle.loads(piece.body) if total is None else _added(total, pickle.loads(piece.body))
    yield from as_rows([] if total is None else [_piece(total)])


def first_read(settings: Settings, sample: Array, edges: int) -> Read:
    """With about that many edges, evenly among the sampled ranks."""
    finite = np.sort(sample[np.isfinite(sample)])
    even = np.interp(np.linspace(0, len(finite) - 1, edges), np.arange(len(finite)), finite)
    return Read(settings, np.union1d(even[np.isfinite(even)], _ENDS), keeps_positives=True)


def second_read(first: Read, counts: Table) -> Read:
    settings, edges = first.settings, first.edges
    positives, negatives = np.sort(counts["kept"]), counts["between"].astype(np.int64) + counts["tied"]
    if positives.nbytes > MOST_BYTES or not len(positives):
        raise ShortcutError("there are more positives than the first rows showed, or none")
    # A curve with fewer thresholds than it may have points is not thinned, and one with two draws a warning.
    enough = max(settings.thinned_points, 3)
    if len(filled := np.flatnonzero(negatives)[:enough]) < enough:
        raise ShortcutError("the negatives have few distinct scores")
    changing = filled[:0]
    if settings.thinned_points:
        tpr, fpr = np.searchsorted(positives, edges, "right") / len(positives), np.cumsum(negatives) / negatives.sum()
        changing = np.flatnonzero(np.diff(cell(OPS, tpr, fpr, settings.thinned_points))) + 1
    if counts["between"][changing].sum() * 8 > MOST_BYTES:
        raise ShortcutError("too many negatives lie near the curve's points")
    close_ups = np.stack([edges[changing - 1], edges[changing]], axis=1)
    asked = [0.0 - settings.signs[0] * threshold for threshold in settings.thresholds]
    landmarks = np.unique(np.concatenate([close_ups.ravel(), edges[filled], asked, _ENDS]))
    return Read(settings, np.union1d(positives, landmarks), landmarks=landmarks, close_ups=close_ups)


def finished(summary: Summary, second: Read, counts: Table, positives: Array, facts: Facts) -> list[Piece]:
    """The result's tables. `facts` are those of one read, and get those of the curve."""
    edges, near = second.edges, second.counted(counts["kept"])
    between, tied = (counts[name] - near[name] for name in ("between", "tied"))
    # A gap's count is that of a true point. Its threshold is known only before a landmark, and needed nowhere else.
    rank, score = np.nextafter(edges, -math.inf), np.full(len(edges), math.nan)
    gaps = np.searchsorted(edges, counts["last"])
    score[gaps[edges[gaps] != counts["last"]]] = 0.0 - counts["last"][edges[gaps] != counts["last"]]
    ones = np.ones(len(positives) + len(counts["kept"]), bool)
    parts = [
        _observations(rank, "neg", between, score),
        _observations(edges, "neg", tied),
        _observations(positives, "pos", ones[: len(positives)]),
        _observations(counts["kept"], "neg", ones[len(positives) :]),
    ]
    counted = len(positives) + int(counts["between"].sum()) + int(counts["tied"].sum())
    parts.append(_observations(_ENDS[1:], "rows_dropped", np.array([facts.input_rows - counted]), np.array([math.nan])))
    table = collapsed(in_order(concatenated(parts)))
    with np.errstate(all="ignore"):
        messages = Measurer(summary, FAMILY, {}, facts).measured(Keyed([], table), None)
        return [*(Piece(Address(each.kind, 0, 0).number, 0, 0, each.content) for each in messages), facts.piece]


def _observations(rank: Array, count: str, counts: Array, score: Array | None = None) -> Table:
    score = 0.0 - rank if score is None else score
    table = {"curve": np.zeros(len(rank), np.uint8), "rank": rank, count: counts, "lowest": score, "highest": score}
    return table if counts.all() else take(table, counts > 0)


def _at(rank: Array, positions: Array) -> Array:
    """Minus infinity outside the array."""
    is_inside = (positions >= 0) & (positions < len(rank))
    return np.where(is_inside, rank.take(positions, mode="clip") if len(rank) else 0.0, -math.inf)


def _added(one: Table, other: Table) -> Table:
    sums = {name: np.add(one[name], other[name], dtype=np.int64) for name in ("between", "tied")}
    return sums | {"last": np.maximum(one["last"], other["last"]), "kept": _capped(one["kept"], other["kept"])}


def _capped(*ranks: Array) -> Array:
    """One more than the cap allows is enough to show that it was passed."""
    return np.concatenate(ranks)[: MOST_BYTES // 8 + 1]


def _piece(counts: Table) -> Piece:
    small = {name: counts[name].astype(np.min_scalar_type(-1 - counts[name].max())) for name in ("between", "tied")}
    return Piece(0, secrets.randbits(63), 0, pickle.dumps(counts | small, protocol=5))
