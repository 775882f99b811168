"""Parquet and ORC, also where Spark cannot take the files as one: their types differ, or it lacks one of them."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._model.errors import SparkRocError
from spark_roc._model.marks import EXACT_INTEGERS
from spark_roc._model.patterns import from_uri
from spark_roc._model.progress import log
from spark_roc._results import paths
from spark_roc._results.faults import first_line
from spark_roc._rows.columns import changed, quoted
from spark_roc._rows.unions import union
from spark_roc._sources import stored_types
from spark_roc._sources.files import Files
from spark_roc._sources.wanted import Wanted, overlaps

# A footer's length stands in the four bytes before the last four, the lowest first.
_FOOTER_BYTES = " + ".join(f"int(conv(hex(substr(content, {at - 8}, 1)), 16, 10)) * {256**at}L" for at in range(4))


def read_columnar(files: Files, file_format: str, wanted: Wanted) -> DataFrame:
    try:
        rows = files.load(files.reader(file_format, mergeschema="true"))
        _ = rows.schema
        return rows
    except Exception as error:
        log.info("The files are read by their own types, because Spark says: %s", first_line(error)[:200])
        try:
            schemas = dict(_parquet_schemas(files) if file_format == "parquet" else _orc_schemas(files))
        except (pa.ArrowException, OSError):
            raise error from None

    used = {uri: stored_types.used_columns(schema, wanted) for uri, schema in schemas.items()}

    kinds = []
    for columns, own in files.by_kind(used).items():
        rows = own.load(own.reader(file_format), [T.StructField(each.name, each.as_read) for each in columns])
        kinds.append((own.uris[0], rows, {each.name: each for each in columns if not own.is_partition(each.name)}))
    # Times finer than Spark's must not merge two groups.
    fine = {
        name.lower()
        for _, rows, columns in kinds
        for name, stored in columns.items()
        if overlaps(name, wanted.settings.group_columns) and stored.has_nanoseconds(rows)
    }
    parts = {
        uri: changed(rows, {name: each.decoded(name.lower() in fine) for name, each in columns.items()})
        for uri, rows, columns in kinds
    }
    rows = union(_in_common_types(parts, wanted))
    # So that a message about a mistyped name can list every column.
    names = {name.lower(): name for schema in schemas.values() for name in schema.names}
    unused = (name for folded, name in names.items() if folded not in map(str.lower, rows.columns))
    return rows.select("*", *(F.lit(None).alias(name) for name in unused))


def _parquet_schemas(files: Files) -> Iterator[tuple[str, pa.Schema | T.StructType]]:
    local = {uri: paths.local_file(uri) for uri in files.uris}
    if all(local.values()):
        yield from ((uri, _schema(path)) for uri, path in local.items() if path)
        return
    # Only Spark has the store's credentials, and it cannot read less than a whole file.
    footers = files.reader("binaryFile").load(files.inputs)
    footers = footers.selectExpr("_metadata.file_path", f"substr(content, -int(least({_FOOTER_BYTES} + 8, length)))")
    for uri, footer in footers.toLocalIterator():
        yield uri, _schema(pa.BufferReader(b"PAR1" + bytes(footer)))


def _schema(file: Path | pa.BufferReader) -> pa.Schema | T.StructType:
    """Spark's own note knows of ML vectors. No other time has the unit of seconds, which marks INT96."""
    with pq.ParquetFile(file, coerce_int96_timestamp_unit="s") as opened:
        noted = (opened.metadata.metadata or {}).get(b"org.apache.spark.sql.parquet.row.metadata")
        return T.StructType.fromJson(json.loads(noted)) if noted else opened.schema_arrow


def _orc_schemas(files: Files) -> Iterator[tuple[str, T.StructType]]:
    return ((uri, files.reader("orc").load(from_uri(uri)).schema) for uri in files.uris)


def _in_common_types(parts: dict[str, DataFrame], wanted: Wanted) -> list[DataFrame]:
    """Spark's own union would round a long integer to a float, and read a time without a zone in the session's."""
    seen: dict[str, dict[str, tuple[T.DataType, str]]] = {}
    for uri, rows in parts.items():
        for field in rows.schema:
            seen.setdefault(field.name.lower(), {}).setdefault(field.dataType.simpleString(), (field.dataType, uri))
    common = {}
    for name, types in ((name, types) for name, types in seen.items() if len(types) > 1):
        is_group = overlaps(name, wanted.settings.group_columns)
        common[name] = stored_types.common([kind for kind, _ in types.values()], is_group)
        if common[name] is None or (common[name] == T.DoubleType() and _has_long_integers(parts, name)):
            where = " and ".join(f"{kind} in {uri}" for kind, (_, uri) in list(types.items())[:3])
            raise SparkRocError(f"The column {name!r} is {where}. No type holds all its values: write the files alike.")
    return [
        changed(rows, {own: quoted(own).cast(kind) for own in rows.columns if (kind := common.get(own.lower()))})
        for rows in parts.values()
    ]


def _has_long_integers(parts: dict[str, DataFrame], name: str) -> bool:
    is_long = ~quoted(name).between(-int(EXACT_INTEGERS), int(EXACT_INTEGERS))
    return any(
        isinstance(field.dataType, T.LongType | T.DecimalType) and not rows.where(is_long).isEmpty()
        for rows in parts.values()
        for field in rows.schema
        if field.name.lower() == name
    )
