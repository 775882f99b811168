"""What the Arrow engine's workers do: pack rows by range, then sweep and reduce one range at a time."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from spark_roc._engines.packing import Array, Cutter, as_batch, pack, read_piles, unpack
from spark_roc._errors import INPUT_CHANGED
from spark_roc._metrics.reduction import POINT, RANGE_FACTS, Reduction
from spark_roc._metrics.sweep import Ops, Sweep, Values, agrees, pinned
from spark_roc._stages.ranges import Range

# Thresholds are reduced in chunks, so that the formulas' many temporary arrays stay in the processor's cache.
CHUNK = 1 << 15


def _ratio(numerator: Values, denominator: Values) -> Values:
    if np.all(denominator):
        return numerator / denominator
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator != 0)


OPS = Ops(where=np.where, least=np.minimum, greatest=np.maximum, ratio=_ratio, floor=np.floor, log1p=np.log1p)


def pack_rows(
    batches: Iterable[pa.RecordBatch], ranges: Sequence[Range], reduction: Reduction
) -> Iterator[pa.RecordBatch]:
    cutter = Cutter(ranges)
    for piles in read_piles(batches, ["score"]):
        pieces = (piece for pile in piles for piece in cutter.cut(*pile))
        # A tie can be of any size, so its rows are added up before the shuffle.
        yield pack(
            piece._replace(pile=np.stack(_collapse_ties(piece.pile[0], *_weight_and_mass(piece.pile, reduction))))
            if ranges[piece.range].is_tie
            else piece
            for piece in pieces
        )


def reduce_ranges(
    batches: Iterable[pa.RecordBatch], ranges: Sequence[Range], reduction: Reduction
) -> Iterator[pa.RecordBatch]:
    for number, positives, negatives in unpack(batches):
        part = ranges[number]
        chunks, thresholds = _sweep(part, positives, negatives, reduction)
        may_be_whole = max(thresholds, part.known_thresholds) < reduction.points
        reduced = [segments(chunk, reduction, may_be_whole) for chunk in chunks]
        columns = {name: np.concatenate([chunk[name] for chunk in reduced]) for name in reduced[0]}
        yield as_batch({"curve": np.full(len(columns["pos"]), part.curve, np.int32), **columns})


def list_thresholds(
    batches: Iterable[pa.RecordBatch], ranges: Sequence[Range], reduction: Reduction
) -> Iterator[pa.RecordBatch]:
    for number, positives, negatives in unpack(batches):
        part = ranges[number]
        for at in _sweep(part, positives, negatives, reduction)[0]:
            columns = {name: np.full(len(at.tp), getattr(at, name)) for name in (*POINT, "positives", "negatives")}
            yield as_batch({"curve": np.full(len(at.tp), part.curve, np.int32), **columns})


def segment_columns(reduction: Reduction) -> list[str]:
    """The names that `segments` returns, learnt by reducing a sweep of one threshold."""
    one = np.ones(1)
    return list(segments(Sweep(OPS, one, 1.0, one, one, one, one, one, one, 1.0, 1.0, 0.0, 1.0), reduction, False))


def segments(at: Sweep, reduction: Reduction, may_be_whole: bool) -> dict[str, Array]:
    length = len(at.score)
    starts = np.zeros(1, dtype=np.intp)
    if reduction.points:
        cells = reduction.cell(at)
        starts = np.arange(length) if may_be_whole else _run_starts(cells)
    ends = np.append(starts[1:], length)

    reduced = {name: np.add.reduceat(term, starts) for name, term in reduction.sums(at).items()}
    reduced |= {name: np.maximum.reduceat(term, starts) for name, term in reduction.maxima(at).items()}
    reduced |= {"thresholds": (ends - starts).astype(float), "first_score": at.score[starts]}
    if reduction.points:
        reduced["cell"] = cells[starts]
        reduced |= {f"first_{name}": getattr(at, name)[starts] for name in POINT}
        reduced |= {f"last_{name}": getattr(at, name)[ends - 1] for name in POINT}

    shared = {name: getattr(at, name) for name in RANGE_FACTS} | {"unsure_pairs": 0.0}
    for position, rule in enumerate(reduction.rules):
        keys = rule.key(at, reduction.weighted)
        best = length - 1 - np.argmax(keys[::-1]) if rule.prefers_lowest else np.argmax(keys)
        shared[f"best{position}_key"] = keys[best]
        shared |= {f"best{position}_{name}": getattr(at, name)[best] for name in POINT}
    return reduced | {name: np.full(len(starts), value) for name, value in shared.items()}


def _sweep(part: Range, positives: Array, negatives: Array, reduction: Reduction) -> tuple[Iterator[Sweep], int]:
    """The range's thresholds in chunks, and how many there are."""
    ranks, pos, neg, *masses = _count_by_rank(positives, negatives, reduction)
    pos_mass, neg_mass = masses or (pos, neg)
    running_pos, running_neg = np.cumsum(pos), np.cumsum(neg)
    range_pos, range_neg = running_pos[-1], running_neg[-1]
    if not (
        agrees(range_pos, part.planned_pos, reduction.weighted)
        and agrees(range_neg, part.planned_neg, reduction.weighted)
    ):
        raise RuntimeError(INPUT_CHANGED)
    chunks = (
        Sweep(
            OPS,
            score=0.0 - ranks[chunk],
            sign=part.sign,
            pos=pos[chunk],
            neg=neg[chunk],
            pos_mass=pos_mass[chunk],
            neg_mass=neg_mass[chunk],
            tp=pinned(OPS, running_pos[chunk], range_pos, part.tp_above, part.tp_end),
            fp=pinned(OPS, running_neg[chunk], range_neg, part.fp_above, part.fp_end),
            **{name: getattr(part, name) for name in RANGE_FACTS},
        )
        for chunk in (slice(start, start + CHUNK) for start in range(0, len(ranks), CHUNK))
    )
    return chunks, len(ranks)


def _count_by_rank(positives: Array, negatives: Array, reduction: Reduction) -> list[Array]:
    """Distinct ranks in order, each class's weight there, and for sampling weights each class's mass."""
    if len(positives) == 1:
        positives, negatives = np.sort(positives), np.sort(negatives)
    both = np.concatenate([positives, negatives], axis=1)
    # The stable sort merges runs that are sorted already.
    order = np.argsort(both[0], kind="stable")
    is_positive = (order < positives.shape[1]).astype(float)
    both = np.take(both, order, axis=1)
    if len(both) == 1:
        return _collapse_ties(both[0], is_positive, 1.0 - is_positive)
    counts = []
    for values in _weight_and_mass(both, reduction)[: 2 if reduction.squared_mass else 1]:
        counts += [values * is_positive, values * (1.0 - is_positive)]
    return _collapse_ties(both[0], *counts)


def _weight_and_mass(pile: Array, reduction: Reduction) -> tuple[Array, Array]:
    """A pile has ranks alone, or weights too, or (once ties are added up) weights and masses."""
    weight = pile[1] if len(pile) > 1 else np.ones(pile.shape[1])
    return weight, pile[2] if len(pile) > 2 else reduction.mass(weight)


def _collapse_ties(ranks: Array, *counts: Array) -> list[Array]:
    if np.all(ranks[1:] != ranks[:-1]):
        return [ranks, *counts]
    starts = _run_starts(ranks)
    return [ranks[starts], *(np.add.reduceat(values, starts) for values in counts)]


def _run_starts(values: Array) -> Array:
    return np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1])
