"""The first lines of each delimited file, and how it quotes."""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_roc._model.patterns import as_in_metadata, from_uri
from spark_roc._sources.files import COMPRESSED, Files, text_fields

SEPARATORS = ",;\t|"
_LINE = re.compile(r"[^\r\n]+")
_LINES, _MOST_CHARACTERS = 50, 1 << 16
# Each such file is held whole in an executor's memory.
_IS_SMALL = f"_metadata.file_size <= 1024 * 1024 * if(_metadata.file_name RLIKE '{COMPRESSED}', 1, 32)"


class Start(NamedTuple):
    lines: list[str]
    escape: str = '"'
    has_line_breaks: bool = False


def read_starts(files: Files) -> dict[str, Start]:
    """Of the files that are not blank. Only a small file's quoting is known, since that takes all of its text."""
    small = _read_small(files)
    needs_parser = files.options.keys() & {"encoding", "comment", "linesep"}

    def read(uri: str) -> Start:
        start = small.get(as_in_metadata(uri), Start([]))
        lines = _first_lines(files, uri) if needs_parser or not start.lines else start.lines
        return start._replace(lines=[line.lstrip("\ufeff") for line in lines if line.strip("\ufeff ")])

    with ThreadPoolExecutor(8) as pool:
        return {uri: start for uri, start in zip(files.uris, pool.map(read, files.uris), strict=True) if start.lines}


def _first_lines(files: Files, uri: str) -> list[str]:
    reader = files.reader("csv").options(sep="\x1f", quote="", header="false").schema("line string")
    return [line for (text,) in reader.load(from_uri(uri)).head(_LINES) for line in _LINE.findall(text or "")]


def _read_small(files: Files) -> dict[str, Start]:
    text, borders = F.col("_whole"), re.escape(files.options.get("sep", SEPARATORS) + "\r\n")
    opening = f'"(?<=(?:^|[{borders}\ufeff]) {{0,9}}")'

    def less_quoted_fields(sign: str, inside: str) -> Column:
        field = rf'(?s){opening}(?:{inside})*+"(?= *(?:[{borders}]|\z))'
        return F.when(text.contains(sign), F.regexp_replace(text, field, ""))

    def has_line_breaks(rest: str) -> Column:
        """Null where a quote opens and never closes. Each line is then read alone, so that none is swallowed."""
        return F.when(~F.col(rest).rlike(opening), _line_ends(F.col(rest)) < _line_ends(text))

    whole = files.load(files.reader("text", wholetext="true"), text_fields(["_whole"])).where(_IS_SMALL)
    doubled, escaped = less_quoted_fields('"', '[^"]++|""'), less_quoted_fields('\\"', r'[^"\\]++|\\.')
    rests = whole.select("_metadata.file_path", text, doubled.alias("doubled"), escaped.alias("escaped"))
    head = F.regexp_extract(F.substring(text, 1, _MOST_CHARACTERS), rf"(?:\s*+[^\r\n]*+){{{_LINES}}}", 0)
    lines = F.when(F.length(head) < _MOST_CHARACTERS, head).otherwise("")
    is_tidier = F.col("doubled").contains('"') & ~F.col("escaped").contains('"')
    found = rests.select("file_path", lines, has_line_breaks("doubled"), has_line_breaks("escaped"), is_tidier)
    starts = {}
    for uri, first, by_doubling, by_backslash, is_tidier_escaped in found.collect():
        is_escaped = is_tidier_escaped or (by_doubling is None and by_backslash is not None)
        quoting = ("\\", by_backslash) if is_escaped else ('"', bool(by_doubling))
        starts[as_in_metadata(uri)] = Start(_LINE.findall(first), *quoting)
    return starts


def _line_ends(text: Column) -> Column:
    return F.octet_length(text) - F.octet_length(F.replace(F.replace(text, F.lit("\n")), F.lit("\r")))
