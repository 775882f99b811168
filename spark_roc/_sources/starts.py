"""The first lines of each delimited file."""

import re
from concurrent.futures import ThreadPoolExecutor

from pyspark.sql import DataFrameReader
from pyspark.sql import functions as F

from spark_roc._model.patterns import as_in_metadata, from_uri
from spark_roc._sources.files import COMPRESSED, Files, text_fields

_LINE = re.compile(r"[^\r\n]+")
_LINES, _MOST_CHARACTERS = 50, 1 << 16
# Each such file is held whole in an executor's memory.
_IS_SMALL = f"_metadata.file_size <= 1024 * 1024 * if(_metadata.file_name RLIKE '{COMPRESSED}', 1, 32)"


def read_starts(files: Files) -> dict[str, list[str]]:
    """Of the files that are not blank. One query serves all small files, and each other takes its own."""
    small = {} if needs_parser(files.options) else _read_small(files)

    def read(uri: str) -> list[str]:
        lines = small.get(as_in_metadata(uri)) or _first_lines(files, uri)
        return [line.lstrip("\ufeff") for line in lines if line.strip("\ufeff ")]

    with ThreadPoolExecutor(8) as pool:
        return {uri: lines for uri, lines in zip(files.uris, pool.map(read, files.uris), strict=True) if lines}


def needs_parser(options: dict[str, str]) -> bool:
    """Whether lines must come through Spark's CSV reader, since its text reader lacks one of the options."""
    return bool(options.keys() & {"encoding", "comment", "linesep"})


def line_reader(files: Files) -> DataFrameReader:
    """Reads each line that is not blank as one field."""
    return files.reader("csv").options(sep="\x1f", quote="", header="false")


def _first_lines(files: Files, uri: str) -> list[str]:
    lines = line_reader(files).schema("line string").load(from_uri(uri)).head(_LINES)
    return [line for (text,) in lines for line in _LINE.findall(text or "")]


def _read_small(files: Files) -> dict[str, list[str]]:
    whole = files.load(files.reader("text", wholetext="true"), text_fields(["_whole"])).where(_IS_SMALL)
    head = F.regexp_extract(F.substring("_whole", 1, _MOST_CHARACTERS), rf"(?:\s*+[^\r\n]*+){{{_LINES}}}", 0)
    found = whole.select("_metadata.file_path", F.when(F.length(head) < _MOST_CHARACTERS, head).otherwise(""))
    return {as_in_metadata(uri): _LINE.findall(first) for uri, first in found.collect()}
