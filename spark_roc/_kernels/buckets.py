"""Observations of the bucket method: ranked by their bucket, with the lowest and highest score that each stands for."""

import math

import numpy as np

from spark_roc._kernels.arrays import OPS, Array, Table, run_lengths, run_starts
from spark_roc._kernels.sorting import in_order, is_plain
from spark_roc._metrics.grid import NO_BUCKET, bucket
from spark_roc._metrics.probability import probability_sums
from spark_roc._metrics.sweep import Terms

STRIDE = 8


def in_buckets(observations: Table, with_ends: bool, with_sums: bool = False) -> Table:
    """`with_sums` keeps what the figures of probabilities need."""
    if is_plain(observations) and len(observations["rank"]):
        table = _tallied(in_order(observations), with_sums)
    else:
        has_weight = (observations["pos"] + observations["neg"]).astype(bool, copy=False)
        score = OPS.where(has_weight, 0.0 - observations["rank"], math.nan)
        table = observations | {"rank": bucket_ranks(score), "lowest": score, "highest": score}
        table |= _sums(observations) if with_sums else {}
    return {name: column for name, column in table.items() if with_ends or name not in ("lowest", "highest")}


def bucket_ranks(scores: Array) -> Array:
    return np.asarray(np.fmin(0.0 - bucket(OPS, scores), -NO_BUCKET))


def _sums(observations: Table) -> Terms:
    return probability_sums(OPS, 0.0 - observations["rank"], observations["pos"], observations["neg"])


def _tallied(ordered: Table, with_sums: bool) -> Table:
    """Buckets keep the order, so a stretch whose ends share one needs no closer look."""
    rank = ordered["rank"]
    ends = np.append(np.arange(0, len(rank), STRIDE), len(rank) - 1)
    of_ends = bucket_ranks(0.0 - rank[ends])
    changing = ends[:-1][of_ends[1:] != of_ends[:-1]]
    rows = np.append(0, np.minimum(changing[:, None] + np.arange(1, STRIDE + 1), ends[-1]))
    found = bucket_ranks(0.0 - rank[rows])
    firsts = run_starts(found)
    starts = rows[firsts]
    sizes, pos = run_lengths(starts, len(rank)), np.add.reduceat(ordered["pos"], starts, dtype=np.int32)
    counts = {"curve": ordered["curve"][starts], "rank": found[firsts], "pos": pos * 1.0, "neg": (sizes - pos) * 1.0}
    if with_sums:
        counts |= {name: np.add.reduceat(term, starts) for name, term in _sums(ordered).items()}
    return counts | {"lowest": 0.0 - rank[starts + sizes - 1], "highest": 0.0 - rank[starts]}
