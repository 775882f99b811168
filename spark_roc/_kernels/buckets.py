"""The bucket method counts its rows, and sorts none: only the histogram leaves the task."""

import math

import numpy as np
import pyarrow as pa

from spark_roc._kernels.arrays import BLOCK, OPS, Array, Table, length, slices
from spark_roc._kernels.keys import number_values
from spark_roc._kernels.observations import with_weighted_counts
from spark_roc._metrics.grid import NO_BUCKET, bucket, split_bucket
from spark_roc._metrics.probability import probability_sums
from spark_roc._model.settings import Settings


def count_buckets(observations: Table, settings: Settings, with_sums: bool) -> Table:
    """One observation for each curve and bucket, with the `lowest` and `highest` score that it stands for."""
    if not length(observations):
        return observations
    sort_key, curve = observations["rank"], observations["curve"]
    has_weight = (observations["pos"] + observations["neg"]).astype(bool, copy=False)
    codes = np.empty(len(sort_key), np.int64)
    for rows in slices(len(codes), BLOCK // 2):
        score = 0.0 - sort_key[rows]
        # Adding the cuts below a score keeps the buckets apart, and their codes close together.
        code = bucket(OPS, score) + (
            np.searchsorted(settings.bucket_cuts, score, "right") if settings.bucket_cuts else 0
        )
        codes[rows] = OPS.where(has_weight[rows], code, NO_BUCKET)
    if curve.any():
        codes, buckets = number_values(pa.array(codes))
        codes = curve.astype(np.int64) * buckets + codes
    numbers, count = number_values(pa.array(codes))
    numbers = numbers.astype(np.intp, copy=False)

    counts = _add_up_counts(with_weighted_counts(observations), numbers, count)
    if with_sums:
        sums = probability_sums(OPS, 0.0 - sort_key, observations["pos"], observations["neg"])
        counts |= {name: np.bincount(numbers, term, count) for name, term in sums.items()}
    first, last = np.full(count, math.inf), np.full(count, -math.inf)
    np.minimum.at(first, numbers, sort_key)
    np.maximum.at(last, numbers, sort_key)
    is_filled = counts["pos"] + counts["neg"] > 0
    highest, lowest = (np.where(is_filled, 0.0 - ends, math.nan) for ends in (first, last))
    curves = np.zeros(count, curve.dtype)
    if curve.any():
        curves[numbers] = curve
    return counts | {"curve": curves, "rank": bucket_ranks(lowest, settings), "lowest": lowest, "highest": highest}


def bucket_ranks(scores: Array, settings: Settings) -> Array:
    return np.asarray(np.fmin(0.0 - split_bucket(OPS, scores, settings.bucket_cuts), -NO_BUCKET))


def _add_up_counts(observations: Table, numbers: Array, count: int) -> Table:
    if observations["pos"].dtype == bool and "rows_dropped" not in observations:
        neg, pos = np.bincount(2 * numbers + observations["pos"], minlength=2 * count).reshape(-1, 2).T * 1.0
        return {"pos": pos, "neg": neg}
    counts = (name for name in observations if name not in ("curve", "rank"))
    return {name: np.bincount(numbers, observations[name], count) for name in counts}
