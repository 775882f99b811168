"""Arguments as users give them, in the one form that the settings hold."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from spark_roc._model.errors import SparkRocError
from spark_roc._model.limits import MOST_BANDS
from spark_roc._model.texts import described, listed


def as_plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def as_several(value: object) -> tuple[Any, ...]:
    """One value stands for a list of one."""
    if value is None:
        return ()
    # A Spark Column has __iter__ only to raise from it.
    is_several = hasattr(type(value), "__len__") and not isinstance(value, str)
    return tuple(map(as_plain, value)) if is_several and isinstance(value, Iterable) else (value,)


def as_texts(name: str, value: object) -> tuple[str, ...]:
    texts = as_several(value)
    if not all(isinstance(text, str) for text in texts):
        raise SparkRocError(f"{name} must be text or a list of texts, not {described(value)}.")
    return _each_once(name, texts)


def as_classes(value: object) -> tuple[str, ...]:
    classes = as_several(value)
    if len(classes) == 1 or not all(isinstance(each, str | int | float) for each in classes):
        raise SparkRocError(f"classes must be a list of two or more values of the label, not {described(value)}.")
    return _each_once("classes", tuple(str(each).lower() if isinstance(each, bool) else str(each) for each in classes))


def as_bands(value: object) -> int | tuple[float, ...] | None:
    if value is None:
        return None
    if isinstance(value, int) and is_count(value) and 1 <= value <= MOST_BANDS:
        return value
    edges = () if isinstance(value, Real) else as_several(value)
    if not 0 < len(edges) <= MOST_BANDS or not all(_is_number(edge) and math.isfinite(edge) for edge in edges):
        raise SparkRocError(
            f"bands must be a whole number from 1 to {MOST_BANDS:,}, or a list of up to as many finite scores to cut "
            f"at, not {described(value)}."
        )
    return _each_once("bands", tuple(sorted(edge + 0.0 for edge in edges)))


def is_share(value: Any) -> bool:
    return _is_number(value) and 0 <= float(value) <= 1


def is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _each_once(name: str, values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise SparkRocError(f"{name} has the same entry twice: {listed(values)}. Give each once.")
    return values
