"""The observations behind the averages that pool a model's classes, from those of each class against the rest."""

import numpy as np
import pyarrow as pa

from spark_roc._kernels.arrays import Array, concatenated, take
from spark_roc._kernels.keys import Keyed, distinct, keys_at


def micro(classes: list[Keyed]) -> Keyed:
    return Keyed(classes[0].keys, concatenated([own.table for own in classes]))


def one_against_one(classes: list[Keyed]) -> Keyed:
    """A curve for each ordered pair of classes, which is the last key. It ranks by the first one's score."""
    count, labels = len(classes), np.argmax([own.table["pos"] for own in classes], axis=0)
    parts, pairs = [], list[Array]()
    for position, (_, table) in enumerate(classes):
        own, rest = np.flatnonzero(table["pos"]), np.flatnonzero(~table["pos"])
        parts.append(take(table, np.concatenate([np.tile(own, count - 1), rest])))
        rivals = np.repeat(np.delete(np.arange(count), position), len(own))
        pairs.append(np.concatenate([rivals, labels[rest]]) + position * count)
    table = concatenated(parts)
    both = table["curve"].astype(np.int64) * count**2 + np.concatenate(pairs)
    (codes,), curve = distinct([pa.array(both)], len(both))
    groups, pair = np.divmod(codes.to_numpy(), count**2)
    return Keyed([*keys_at(classes[0].keys, groups), pa.array(pair)], table | {"curve": curve})
