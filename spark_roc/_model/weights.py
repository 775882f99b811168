"""Which numbers are valid, and how a row's weight falls to the classes. For Spark columns and NumPy arrays alike."""

import math
from collections.abc import Callable
from typing import Any

from spark_roc._model.settings import Settings


def is_fit_weight(weight: Any) -> Any:
    return (weight >= 0) & (weight < math.inf)


def is_fit_count(count: Any, trials: Any) -> Any:
    return (count >= 0) & (count <= trials)


def is_probability(score: Any) -> Any:
    return (score >= 0) & (score <= 1)


def class_weights(where: Callable[..., Any], positives: Any, weight: Any, settings: Settings) -> tuple[Any, Any]:
    """`positives` is their count if there are trials, and else whether the row is one."""
    if settings.trials is not None:
        return positives, weight - positives
    return where(positives, weight, 0.0), where(positives, 0.0, weight)
