"""The Arrow engine's workers for a comparison: sort by the baseline carrying the challenger's score, then sort by the
challenger carrying the baseline's placement."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from spark_roc._engines.packing import Array, Cutter, as_batch, pack, read_piles, sort_pile, unpack
from spark_roc._metrics.reduction import Reduction, shift_sums
from spark_roc._metrics.sweep import weight_above
from spark_roc._stages.ranges import Range


def pack_by_baseline(
    batches: Iterable[pa.RecordBatch], ranges: Sequence[Range], reduction: Reduction
) -> Iterator[pa.RecordBatch]:
    cutter = Cutter(ranges)
    for piles in read_piles(batches, ["score", "challenger_score"]):
        yield pack(piece for pile in piles for piece in cutter.cut(*pile))


def repack_by_challenger(
    batches: Iterable[pa.RecordBatch], ranges: Sequence[Range], reduction: Reduction, challenger: int
) -> Iterator[pa.RecordBatch]:
    cutter = Cutter(ranges)
    for number, *sides in unpack(batches):
        curve = ranges[number].curve + challenger
        yield pack(
            piece
            for is_positive, pile, above in _placed(ranges[number], *sides)
            for piece in cutter.cut(curve, is_positive, np.stack([pile[1], above, *pile[2:]]))
        )


def sum_shifts(
    batches: Iterable[pa.RecordBatch], ranges: Sequence[Range], reduction: Reduction, challenger: int
) -> Iterator[pa.RecordBatch]:
    for number, *sides in unpack(batches):
        sums = {"curve": np.array([ranges[number].curve - challenger], np.int32)}
        for is_positive, pile, above in _placed(ranges[number], *sides):
            weight = _weights(pile)
            terms = shift_sums("pos" if is_positive else "neg", weight, reduction.mass(weight), above - pile[1])
            sums |= {name: np.sum(term, keepdims=True) for name, term in terms.items()}
        yield as_batch(sums)


def _placed(part: Range, positives: Array, negatives: Array) -> list[tuple[bool, Array, Array]]:
    """Each class's pile in order, with the weight of the other class that outscores each of its rows."""
    positives, negatives = sort_pile(positives), sort_pile(negatives)
    return [
        (True, positives, part.fp_above + _rivals_above(positives, negatives)),
        (False, negatives, part.tp_above + _rivals_above(negatives, positives)),
    ]


def _rivals_above(pile: Array, rivals: Array) -> Array:
    running = np.concatenate([[0.0], np.cumsum(_weights(rivals))])
    before, through = (running[np.searchsorted(rivals[0], pile[0], side)] for side in ("left", "right"))
    return np.asarray(weight_above(through, through - before))


def _weights(pile: Array) -> Array:
    return pile[2] if len(pile) > 2 else np.ones(pile.shape[1])
