"""Parquet's types that Spark lacks, read as their bare bytes or integers; and one type for several."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._kernels.parquet_values import SPARK_TYPES
from spark_roc._rows.columns import quoted
from spark_roc._sources.wanted import Wanted

# Of a column as read, and of whether a time must keep its nanoseconds.
Decode: TypeAlias = Callable[[Column, bool], Column]

_NANOSECONDS = {"ms": 10**6, "us": 10**3, "ns": 1}
_BY_NAME = {
    kind.simpleString(): kind
    for kind in (
        *(T.BooleanType(), T.ByteType(), T.ShortType(), T.IntegerType(), T.LongType(), T.DecimalType(20, 0)),
        *(T.FloatType(), T.DoubleType(), T.DateType(), T.StringType(), T.BinaryType()),
    )
}


@dataclass(frozen=True)
class Stored:
    name: str
    type: str
    as_read: T.DataType = field(compare=False)
    decode: Decode | None = field(compare=False)

    def decoded(self, keeps_nanoseconds: bool) -> Column:
        return self.decode(quoted(self.name), keeps_nanoseconds) if self.decode else quoted(self.name)

    def has_nanoseconds(self, rows: DataFrame) -> bool:
        """Inside another type, they are taken to be there."""
        if not self.type.startswith("timestamp[ns"):
            return "timestamp[ns" in self.type
        return not rows.where(quoted(self.name) % 1000 != 0).isEmpty()


def used_columns(schema: pa.Schema | T.StructType, wanted: Wanted) -> tuple[Stored, ...]:
    if isinstance(schema, T.StructType):
        return tuple(Stored(f.name, f.dataType.simpleString(), f.dataType, None) for f in schema if wanted.uses(f.name))
    return tuple(Stored(f.name, str(f.type), *_reading(f.type, wanted, f.name)) for f in schema if wanted.uses(f.name))


def common(types: list[T.DataType], is_group: bool) -> T.DataType | None:
    """None where values that are meant alike would differ, such as 7.0 and "7" in a group."""
    kinds = list({kind.simpleString(): kind for kind in types if kind != T.NullType()}.values())

    def all_are(*classes: type) -> bool:
        return all(isinstance(kind, classes) for kind in kinds)

    if len(kinds) <= 1:
        return kinds[0] if kinds else T.NullType()
    if all_are(T.IntegralType, T.BooleanType):
        return T.LongType()
    if all_are(T.IntegralType, T.DecimalType):
        digits = [(kind.precision, kind.scale) if isinstance(kind, T.DecimalType) else (19, 0) for kind in kinds]
        whole, scale = max(all - after for all, after in digits), max(after for _, after in digits)
        return T.DecimalType(whole + scale, scale) if whole + scale <= 38 else None
    if all_are(T.NumericType, T.BooleanType):
        return None if is_group and T.FloatType() in kinds else T.DoubleType()  # as a float, 0.1 is another number
    if all_are(T.StringType, T.IntegralType, T.BooleanType, T.DateType if is_group else T.NumericType):
        return T.StringType() if T.StringType() in kinds else None
    if all_are(T.ArrayType):
        element = common([kind.elementType for kind in kinds if isinstance(kind, T.ArrayType)], is_group)
        return element and T.ArrayType(element)
    structs = [kind for kind in kinds if isinstance(kind, T.StructType)]
    if all_are(T.StructType) and all(struct.names == structs[0].names for struct in structs):
        inner = {name: common([struct[name].dataType for struct in structs], is_group) for name in structs[0].names}
        fields = [T.StructField(name, kind) for name, kind in inner.items() if kind]
        return T.StructType(fields) if len(fields) == len(inner) else None
    return None


def _reading(kind: pa.DataType, wanted: Wanted | None, *path: str) -> tuple[T.DataType, Decode | None]:
    """The type to ask Spark for, and how to get the values from that. `wanted` picks among a struct's fields."""
    if pa.types.is_dictionary(kind) or (isinstance(kind, pa.BaseExtensionType) and "uuid" not in str(kind)):
        return _reading(kind.value_type if pa.types.is_dictionary(kind) else kind.storage_type, wanted, *path)
    if str(kind) in SPARK_TYPES:
        return _BY_NAME[SPARK_TYPES[str(kind)]], None
    if pa.types.is_decimal(kind):
        return T.DecimalType(kind.precision, kind.scale), None
    if pa.types.is_timestamp(kind):
        as_time = T.TimestampType() if kind.tz or kind.unit == "s" else T.TimestampNTZType()
        return (T.LongType(), partial(_as_timestamp, bool(kind.tz))) if kind.unit == "ns" else (as_time, None)
    if pa.types.is_time(kind):
        return T.IntegerType() if kind.unit == "ms" else T.LongType(), partial(_as_time_of_day, kind.unit)
    if pa.types.is_duration(kind):
        return T.LongType(), None
    if pa.types.is_null(kind):
        return T.IntegerType(), lambda *_: F.lit(None)
    if pa.types.is_float16(kind):
        return T.BinaryType(), _as_float
    if pa.types.is_struct(kind):
        return _struct_reading(kind, wanted, *path)
    if pa.types.is_map(kind):
        (key, _), (value, decode) = (_reading(each, None) for each in (kind.key_type, kind.item_type))
        return T.MapType(key, value), decode and partial(_each_value, decode)
    if hasattr(kind, "value_type"):
        element, decode = _reading(kind.value_type, None)
        return T.ArrayType(element), decode and partial(_each_element, decode)
    return T.BinaryType(), (lambda column, _: F.lower(F.hex(column))) if "uuid" in str(kind) else None


def _struct_reading(kind: pa.StructType, wanted: Wanted | None, *path: str) -> tuple[T.DataType, Decode | None]:
    used = [each for each in kind if wanted is None or wanted.uses(*path, each.name)] or list(kind)
    inner = {each.name: _reading(each.type, wanted, *path, each.name) for each in used}

    def decode(column: Column, is_fine: bool) -> Column:
        fields = ((own(column[name], is_fine) if own else column[name]).alias(name) for name, (_, own) in inner.items())
        return F.when(column.isNotNull(), F.struct(*fields))

    struct = T.StructType([T.StructField(name, as_read) for name, (as_read, _) in inner.items()])
    return struct, decode if any(own for _, own in inner.values()) else None


def _each_value(decode: Decode, column: Column, is_fine: bool) -> Column:
    return F.transform_values(column, lambda _, value: decode(value, is_fine))


def _each_element(decode: Decode, column: Column, is_fine: bool) -> Column:
    return F.transform(column, lambda element: decode(element, is_fine))


def _as_timestamp(has_zone: bool, nanoseconds: Column, is_fine: bool) -> Column:
    """Spark's times end at the microsecond, so a finer one becomes text."""
    if is_fine:
        return F.concat(_as_text(nanoseconds), F.lit("Z" if has_zone else ""))
    return F.timestamp_micros(_microseconds(nanoseconds)) if has_zone else _without_zone(nanoseconds)


def _as_time_of_day(unit: str, count: Column, _: bool) -> Column:
    return F.replace(F.substring(_as_text(count.cast("bigint") * _NANOSECONDS[unit]), 12, 18), F.lit(".000000000"))


def _as_text(nanoseconds: Column) -> Column:
    fraction = F.lpad(F.pmod(nanoseconds, F.lit(10**9)).cast("string"), 9, "0")
    return F.concat(F.substring(_without_zone(nanoseconds).cast("string"), 1, 19), F.lit("."), fraction)


def _without_zone(nanoseconds: Column) -> Column:
    return F.expr("TIMESTAMP_NTZ'1970-01-01 00:00:00'") + F.expr("INTERVAL '0.000001' SECOND") * _microseconds(
        nanoseconds
    )


def _microseconds(nanoseconds: Column) -> Column:
    # In decimals, since a double has too few digits.
    return F.floor(nanoseconds.cast("decimal(19,0)") / 1000).cast("bigint")


def _as_float(two_bytes: Column, _: bool) -> Column:
    """IEEE 754's half precision, the lower byte first: a sign, five bits of exponent and ten of fraction."""
    bits = F.conv(F.hex(F.concat(F.substring(two_bytes, 2, 1), F.substring(two_bytes, 1, 1))), 16, 10).cast("int")
    exponent, fraction = F.shiftright(bits, 10) % 32, bits % 1024
    size = F.when(exponent == 31, F.when(fraction == 0, math.inf).otherwise(math.nan))
    size = size.when(exponent == 0, fraction * 2.0**-24).otherwise((fraction + 1024) * F.pow(2.0, exponent - 25))
    return (size * F.when(bits < 1 << 15, 1).otherwise(-1)).cast("float")
