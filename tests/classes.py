"""Seeded rows of several classes, and scikit-learn's figures for them."""

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

NAMES = ["a", "b", "c", "d"]


def drawn(seed, rows=60, is_multi_label=False):
    """Flags and tied scores with a column for each class, and weights. Every class has rows."""
    random, count = np.random.default_rng(seed), len(NAMES)
    flags = np.eye(count, dtype=bool)[
        np.append(np.arange(count), random.choice(count, rows - count, p=[0.5, 0.3, 0.1, 0.1]))
    ]
    if is_multi_label:
        flags[count:] ^= random.random((rows - count, count)) < 0.3
    scores = np.array([random.multinomial(8, chances / chances.sum()) / 8 for chances in flags * 0.5 + 1])
    return flags, scores, np.append(np.ones(count), random.choice([0, 0.1, 1, 3], rows - count))


def figures(flags, scores, weights, average):
    """The AUC and the average precision. `average=None` gives those of each class."""
    if average == "ovo":
        return roc_auc_score(flags.argmax(axis=1), scores, multi_class="ovo"), None
    asked = {"average": average, "sample_weight": weights}
    return roc_auc_score(flags, scores, **asked), average_precision_score(flags, scores, **asked)
