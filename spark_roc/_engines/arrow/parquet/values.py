"""Columns of Parquet files as the very values that Spark's feed would hand over, or a reason why that is not certain.

Columns go by their roles: `label`, `weight`, `scoreN`, `groupN`, `member` and `cluster`.
Types are named as Spark names them.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from spark_roc._config.keys import CLUSTER, MEMBER
from spark_roc._config.messages import ShortcutError
from spark_roc._config.settings import Settings
from spark_roc._rows.codes import (
    EXACT_DIGITS,
    EXACT_INTEGERS,
)

SPARK_TYPES = {
    **{"bool": "boolean", "int8": "tinyint", "int16": "smallint", "int32": "int", "int64": "bigint"},
    **{"uint8": "smallint", "uint16": "int", "uint32": "bigint", "uint64": "decimal(20,0)"},
    **{"float": "float", "double": "double", "date32[day]": "date"},
    **dict.fromkeys(("string", "large_string", "string_view"), "string"),
    **dict.fromkeys(("binary", "large_binary", "binary_view"), "binary"),
}
_FOLDER_TYPES = {"int": pa.int32(), "bigint": pa.int64(), "string": pa.string(), "date": pa.date32()}
KEY_ROLES = ("group", MEMBER, CLUSTER)
NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
# Spark reads each escape as one character, and others read them as UTF-8.
_UNCLEAR_ESCAPE = re.compile(r"%(?![0-7][0-9a-fA-F])")
# Spark may move days before 1900 from one calendar to another.
_FIRST_DAY, _LAST_DAY, _MICROS_A_DAY = -25_567, 2_932_896, 86_400_000_000


class FileColumn(NamedTuple):
    name: str
    type: str
    is_in_folders: bool


def read_folder_value(column: FileColumn, path: str) -> pa.Scalar:
    folders = (folder.partition("=") for folder in path.split("/")[:-1])
    texts = [text for name, _, text in folders if text and unquote(name).lower() == column.name.lower()]
    if len(texts) != 1 or _UNCLEAR_ESCAPE.search(texts[0]) or column.type not in _FOLDER_TYPES:
        raise ShortcutError(f"only Spark can tell {column.name!r} from the folders of {path}")
    text = None if texts[0] == NULL_FOLDER else unquote(texts[0])
    return pa.array([text], pa.string()).cast(_FOLDER_TYPES[column.type])[0]


def check_type(column: FileColumn, stored: pa.DataType) -> None:
    kind = stored.value_type if pa.types.is_dictionary(stored) else stored
    alike = [SPARK_TYPES.get(str(kind))]
    if pa.types.is_decimal(kind):
        alike = [f"decimal({kind.precision},{kind.scale})"]
    elif pa.types.is_timestamp(kind) and kind.unit in ("ms", "us"):
        alike = ["timestamp"] if kind.tz else ["timestamp", "timestamp_ntz"]
    if column.type not in alike:
        raise ShortcutError(f"{column.name!r} is stored as {stored}, which Spark reads as {column.type}")


def convert_column(role: str, column: FileColumn, values: pa.Array, settings: Settings) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        return convert_column(role, column, values.dictionary, settings).take(values.indices)
    if role == "label" and settings.trials is None:
        return values.cast(pa.string()) if column.type == "string" else values
    if role.startswith(KEY_ROLES):
        return _to_key(column, values)
    numbers = _to_number(column, values)
    if role.startswith("score") and _loses_digits(values, numbers):
        raise ShortcutError(f"{column.name!r} has more digits than a double, and Spark's feed flags such scores")
    return numbers


def _to_number(column: FileColumn, values: pa.Array) -> pa.Array:
    if column.type in ("string", "binary"):
        raise ShortcutError(f"{column.name!r} holds numbers as text")
    if not pa.types.is_decimal(values.type):
        return values.cast(pa.float64(), safe=False)
    # Arrow's own cast can miss the nearest double, which Spark's finds.
    return values.cast(pa.string()).cast(pa.float64())


def _loses_digits(values: pa.Array, numbers: pa.Array) -> bool:
    is_long_decimal = pa.types.is_decimal(values.type) and values.type.precision > EXACT_DIGITS
    if not is_long_decimal and values.type not in (pa.int64(), pa.uint64()):
        return False
    if (pc.max(pc.abs(numbers)).as_py() or 0) >= EXACT_INTEGERS:
        return True
    return is_long_decimal and not numbers.cast(pa.string()).cast(values.type).equals(values)


def _to_key(column: FileColumn, values: pa.Array) -> pa.Array:
    if column.type in ("float", "double"):
        raise ShortcutError(f"the group {column.name!r} is a floating-point number")
    if column.type in ("string", "binary"):
        return values.cast(pa.binary())
    if column.type.startswith("decimal"):
        return _to_text(values)
    if column.type == "date":
        return _check_calendar(column, values.cast(pa.int32()).cast(pa.int64()), 1)
    if column.type.startswith("timestamp"):
        times = values.cast(pa.timestamp("us", values.type.tz))
        micros = _check_calendar(column, times.cast(pa.int64()), _MICROS_A_DAY)
        return micros if column.type == "timestamp" else _to_text(times)
    return values.cast(pa.int64())


def _to_text(values: pa.Array) -> pa.Array:
    encoded = values.dictionary_encode()
    return encoded.dictionary.cast(pa.string()).cast(pa.binary()).take(encoded.indices)


def _check_calendar(column: FileColumn, counts: pa.Array, per_day: int) -> pa.Array:
    ends = pc.min_max(counts).as_py()
    if ends["min"] is not None and not _FIRST_DAY <= ends["min"] // per_day <= ends["max"] // per_day <= _LAST_DAY:
        raise ShortcutError(f"{column.name!r} has days before 1900 or after 9999")
    return counts
