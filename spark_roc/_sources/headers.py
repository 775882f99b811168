"""Finding a delimited file's header and separator, by the column names that the run needs.

A general sniffer lacks those names. The csv module's, pandas' and DuckDB's each lose rows between stray quotes.
"""

import csv
from typing import NamedTuple

from spark_roc._model.errors import SparkRocError, warn
from spark_roc._model.texts import listed
from spark_roc._rows.columns import PADDING
from spark_roc._sources.files import Files
from spark_roc._sources.first_rows import could_be_a_row, has_swallowed_rows, with_unnamed_field, with_words
from spark_roc._sources.starts import SEPARATORS, Start
from spark_roc._sources.wanted import Wanted


class Layout(NamedTuple):
    separator: str
    names: tuple[str, ...]
    escape: str
    has_line_breaks: bool
    has_comments: bool  # lines that start with "# ", as NumPy's header does


class Head(NamedTuple):
    layout: Layout
    skipped: list[list[str]]  # the header and the lines above it, as fields
    worded: set[str]  # the scores and weights that have words in the first rows


def read_head(file: str, start: Start, files: Files, wanted: Wanted) -> Head:
    if start.lines[0].count("\0") > 1:
        raise SparkRocError(f"{file} is not UTF-8 text. If it is UTF-16, give --option encoding=UTF-16.")
    options, settings = files.options, wanted.settings
    separators = [options["sep"]] if "sep" in options else [*SEPARATORS, " "]
    if options.get("header", "true").lower() == "false":
        parses = {each: _parse(start, each, options) for each in separators[: len(SEPARATORS)]}
        separator, below = max(parses.items(), key=lambda parse: len(parse[1][0]))
        names, skipped = [f"_c{at}" for at in range(len(below[0]))], []
        has_comments = False
    else:
        needed = [name for name in wanted.names if not files.is_partition(name)]
        separator, rows, position = _find_header(start, separators, needed, options)
        skipped, below = rows[: position + 1], [row for row in rows[position + 1 :] if any(row)]
        header = _without_numpys_mark(skipped[-1], below, separator, wanted)
        names = _name_columns(file, header, needed)
        # In any other first column, "# 7" may be a value.
        has_comments = header != skipped[-1] and names[0] in (settings.label, *settings.number_columns)
        if has_swallowed_rows(header, separator, wanted):
            doubt = f"A quote in the header of {file} encloses lines that look like rows."
            if options.get("multiline", "").lower() != "true":
                warn(f"{doubt} It is taken for stray. If it is not, give --option multiLine=true.")
                return read_head(file, start._replace(has_line_breaks=False), files, wanted)
            warn(f"{doubt} They are read as part of it. If they are rows, remove the quote.")
        for fields in skipped[:-1]:
            if could_be_a_row(names, fields, below, wanted):
                raise SparkRocError(
                    f"{file} has a line above its header that looks like data: {listed(fields)}. "
                    "Move it below the header, or remove it."
                )
        names = with_unnamed_field(names, below, separator, start.lines[-1], wanted)
    stored = tuple(f"_{name}" if files.is_partition(name) else name for name in names)
    layout = Layout(separator, stored, _escape(start, separator), start.has_line_breaks, has_comments)
    return Head(layout, skipped, with_words(names, below, wanted))


def _without_numpys_mark(header: list[str], below: list[list[str]], separator: str, wanted: Wanted) -> list[str]:
    """NumPy starts a header with "# ", and so does a name such as "# of items"."""
    first, *rest = header or [""]
    if first == "#" and separator == " " and all(len(row) < len(header) for row in below if row[0] != "#"):
        return rest
    name = first.removeprefix("# ").lstrip()
    is_mark = name != first and not wanted.uses(first) and _folded(name) not in map(_folded, rest)
    return [name, *rest] if is_mark else header


def _escape(start: Start, separator: str) -> str:
    """R writes spaces by default, and then backslashes."""
    return "\\" if separator == " " and any('\\"' in line for line in start.lines) else start.escape


def _find_header(
    start: Start, separators: list[str], wanted: list[str], options: dict[str, str]
) -> tuple[str, list[list[str]], int]:
    """The first line with the most of the wanted names. A title has spaces too, so those must give every name."""
    candidates, names = [], set(map(_folded, wanted))
    for rank, separator in enumerate(separators):
        rows = _parse(start, separator, options)
        for position, fields in enumerate(rows):
            present = set(map(_folded, fields))
            unmarked = {_folded(field.removeprefix("# ")) for field in fields[:1]}
            fit = len(names & (present | unmarked)), len(names & present), len(present - {""}) > 1
            if wanted and fit == (len(names), len(names), True):
                return separator, rows, position
            if rank < len(SEPARATORS):
                candidates.append((fit, -position, -rank, separator, rows))
        if rank == len(SEPARATORS) - 1 and any(found == len(names) for (found, *_), *_ in candidates):
            break  # NumPy's header has them all, so spaces need not be tried
    _, position, _, separator, rows = max(candidates)
    return separator, rows, -position


def _name_columns(file: str, header: list[str], wanted: list[str]) -> list[str]:
    """The wanted columns under the user's spelling, and the others under their own where that is unique."""
    places: dict[str, list[int]] = {}
    for at, field in enumerate(header):
        places.setdefault(_folded(field), []).append(at)
    spare = (f"_c{at}" + "_" * (f"_c{at}" in places) for at in range(len(header)))
    names = [own if own and len(places[_folded(own)]) == 1 else other for own, other in zip(header, spare, strict=True)]
    for name in wanted:
        alike = places.get(_folded(name), [])
        matches = [at for at in alike if header[at] == name] or alike
        if len(matches) > 1:
            raise SparkRocError(f"{len(matches)} columns of {file} are called {name!r}. Rename all but one.")
        if not matches:
            garbled = any("\ufffd" in field for field in header)
            option = "encoding=NAME" if garbled else "sep=CHARACTER, or header=false if it has no header"
            raise SparkRocError(
                f"The column {name!r} does not exist in {file}. The columns are: {listed(header, 200)}. "
                f"If the file was misread, give --option {option}."
            )
        names[matches[0]] = name
    return names


def _parse(start: Start, separator: str, options: dict[str, str]) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, start.lines)) + len(start.lines)))
    # The csv module knows only separators of one character.
    lines = [line.replace(separator, "\x1f") + "\n" for line in start.lines]
    if _escape(start, separator) != '"':
        lines = [line.replace('\\"', '""') for line in lines]
    dialect = {"delimiter": "\x1f", "quotechar": options.get("quote") or '"', "skipinitialspace": True}
    parts = [lines] if start.has_line_breaks else [[line] for line in lines]
    rows = (row for part in parts for row in csv.reader(part, **dialect))  # type: ignore[arg-type]
    return [[field.replace("\x1f", separator).strip(PADDING) for field in row] for row in rows]


def _folded(name: str) -> str:
    return name.strip(PADDING).lower()
