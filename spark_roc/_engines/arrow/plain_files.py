"""Proving, from Spark's own plan, that the columns of a run are columns of Parquet files and nothing more."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from spark_roc._engines.arrow.plans import explained
from spark_roc._kernels.parquet_files import STORES
from spark_roc._kernels.parquet_values import FileColumn
from spark_roc._model.errors import ShortcutError
from spark_roc._rows.observations import ParsedRows

MOST_FILES = 100_000

# A filter adds a line or a step. A catalog's table is named after "parquet", and Delta and Hudi have their own index.
_PLAIN_SCAN = re.compile(
    r"== Physical Plan ==\n[^\n]*Project \(\d\)\n([^\n]*ColumnarToRow \(2\)\n)?[^\n]*Scan parquet +\(1\)\s+"
    r"\(1\) Scan parquet *\nOutput \[\d+\]: \[(?P<scanned>.*)\]\nBatched: \w+\n"
    r"Location: InMemoryFileIndex \[(?P<roots>.*)\]\nReadSchema: struct<(?P<stored>.*)>\s+"
    r"(\(2\) ColumnarToRow.*\nInput .*\s+)?\(\d\) Project.*\nOutput \[\d+\]: \[(?P<selected>.*)\]\nInput .*\s*"
)
_HIDDEN = re.compile(r"/_[^/=]*$")
_RENAMED = re.compile(r"(?P<column>(?P<name>[^,:#]+)#\d+L?) AS spark_roc_(?P<role>\w+)#\d+L?")


class PlainFiles(NamedTuple):
    uris: list[str]
    columns: dict[str, FileColumn]  # by role
    is_regular: bool  # if not, Spark may list a file that it skips, or list once a file that it reads twice


def plain_files(rows: ParsedRows) -> PlainFiles:
    if rows.settings.classes:
        raise ShortcutError("there are several classes")
    used = rows.used_columns()
    plan = _PLAIN_SCAN.fullmatch(explained(used.toDF(*(f"spark_roc_{role}" for role in used.columns)), "FORMATTED"))
    if plan is None:
        raise ShortcutError("the input is more than a plain read of Parquet files")
    renamed = [_RENAMED.fullmatch(each) for each in plan["selected"].split(", ")]
    columns, scanned = {}, set(plan["scanned"].split(", "))
    for field, found in zip(used.schema, renamed, strict=False):
        if not found or found["role"] != field.name or found["column"] not in scanned:
            raise ShortcutError("a column is computed, or lies inside another")
        if "parquet.field.id" in field.metadata:
            raise ShortcutError("Spark may match the columns by their ids")
        is_stored = f",{found['name']}:" in f",{plan['stored']}"
        columns[field.name] = FileColumn(found["name"], field.dataType.simpleString(), not is_stored)
    listed = used.inputFiles()
    uris = sorted(uri for uri in listed if not _HIDDEN.search(uri))
    if not 0 < len(uris) <= MOST_FILES:
        raise ShortcutError(f"there are {len(uris):,} files")
    if others := {urlsplit(uri).scheme for uri in uris} - set(STORES):
        raise ShortcutError(f"only Spark can reach a store of the kind {min(others)}:")
    layouts = {tuple(folder.partition("=")[:2] for folder in uri.split("/")[:-1]) for uri in uris}
    return PlainFiles(
        uris, columns, is_regular="," not in plan["roots"] and len(layouts) == 1 and len(uris) == len(listed)
    )
