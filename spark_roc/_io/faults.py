"""Telling the failures of Spark that a user can mend from those that a retry may cure."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from spark_roc._errors import SparkRocError

_DAMAGED = re.compile(
    r"is not a Parquet file|Could not read footer|can not read class org\.apache\.parquet|ParquetDecodingException"
    r"|Malformed ORC|FileFormatException|not a gzip file|Not in GZIP format|incorrect header check"
    r"|Unexpected end of input stream|FAILED_TO_UNCOMPRESS|invalid stored block|invalid distance|invalid code"
)
_MIXED_TYPES = re.compile(r"PARQUET_COLUMN_DATA_TYPE_MISMATCH|SchemaColumnConvertNotSupportedException")
_FILE = re.compile(r"\b[a-z][a-z0-9]*:/[^\s,;]*[^\s,;.]")
_BAD_VALUE = re.compile(r"\[(CAST_INVALID_INPUT|CAST_OVERFLOW|DIVIDE_BY_ZERO|CANNOT_PARSE_TIMESTAMP)\].*?(?=\. |\n|$)")


@contextmanager
def naming_bad_files() -> Iterator[None]:
    try:
        yield
    except SparkRocError:
        raise
    except Exception as error:  # py4j and Connect each wrap a task's failure in a class of their own
        text = _with_causes(error)
        file = found[0] if (found := _FILE.search(text)) else "A file"
        if _DAMAGED.search(text):
            raise SparkRocError(
                f"{file} is corrupt, cut short, or not of the format expected. Write it again, or give --format."
            ) from None
        if _MIXED_TYPES.search(text):
            raise SparkRocError(f"{file} has other column types than the rest. Write all files alike.") from None
        raise


@contextmanager
def naming_bad_condition(where: str | None) -> Iterator[None]:
    """A condition can parse, and still fail on some row's value."""
    try:
        yield
    except Exception as error:
        if where is None or not (found := _BAD_VALUE.search(str(error))):
            raise
        raise SparkRocError(f"--where {where!r} fails on the data: {found[0]}. Use try_cast or try_divide.") from None


def first_line(error: Exception) -> str:
    """Spark's reason, without the plan and the stack that follow it."""
    return str(error).strip().splitlines()[0].split(" SQLSTATE")[0].rstrip(".;")


def _with_causes(error: Exception) -> str:
    # Classic Spark keeps a converted exception's causes out of its text.
    return f"{error}\n{getattr(error, '_stackTrace', '') or getattr(error, 'stackTrace', '')}"
