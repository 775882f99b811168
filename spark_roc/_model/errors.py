"""The errors and warnings that users see."""

import sys
import warnings
from importlib.util import find_spec

INPUT_CHANGED = (
    "The input changed between two reads, so no number from it can be trusted. This comes from rand(), limit() or "
    "sample() in the query, or from a table that is being written to. Save the rows first (as Parquet, say) and "
    "evaluate the saved copy. With a scratch folder, the arrow engine reads again only what a lost task had read."
)


class SparkRocError(Exception):
    """A fault in the input or the settings. The message names the cause and the mend."""


class GateError(SparkRocError):
    """A result missed a gate of `Evaluation.check`."""


class RowsError(SparkRocError):
    """A caller that lacks the options that the mend names gives the cause with a mend of its own."""

    def __init__(self, cause: str, mend: str = "") -> None:
        super().__init__(f"{cause} {mend}".strip())
        self.cause = cause


class NotBinaryError(RowsError):
    """The labels or the score vectors do not say which of two classes is positive."""


class InvalidRowsError(RowsError):
    """Rows cannot be counted. A file reader may know more about why."""


class NoRowsError(SparkRocError):
    """There is nothing to evaluate, which `allow_empty` permits."""

    def __init__(self, cause: str, mend: str = "") -> None:
        super().__init__(
            " ".join(filter(None, (cause, mend, "If that is in order, give allow_empty (--allow-empty).")))
        )
        self.cause = cause


class ShortcutError(Exception):
    """A faster way cannot be taken, for the reason given. Users never see it: the ordinary way runs instead."""


class SparkRocWarning(UserWarning):
    """A result is right, but easy to draw the wrong conclusion from."""


def warn(message: str) -> None:
    """The warning points at the user's line, however deep in the package it arises."""
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("spark_roc."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, SparkRocWarning, stacklevel=depth)


def require(*packages: str, extra: str) -> None:
    for package in packages:
        if find_spec(package) is None:
            raise SparkRocError(
                f"{package} is not installed: install it, or install spark-roc with the extra [{extra}]."
            )
