"""Finding a delimited file's header and separator, by the column names that the run needs.

A general sniffer lacks those names. The csv module's, pandas' and DuckDB's each lose rows between stray quotes.
"""

import csv
from typing import Any, NamedTuple

from spark_roc._model.errors import SparkRocError
from spark_roc._model.texts import listed
from spark_roc._rows.columns import PADDING
from spark_roc._sources.files import Files
from spark_roc._sources.first_rows import could_be_a_row, could_be_values, with_unnamed_field, with_words
from spark_roc._sources.quotes import Quoting, list_dialects
from spark_roc._sources.wanted import Wanted

SEPARATORS = ",;\t|"


class Start(NamedTuple):
    """A file's first rows, as fields."""

    separator: str
    skipped: list[list[str]]  # the lines above the header, and the header
    below: list[list[str]]


class Layout(NamedTuple):
    separator: str
    names: tuple[str, ...]
    quoting: Quoting
    has_comments: bool  # lines that start with "# ", as NumPy's header does
    has_header_like_a_row: bool  # it is then known by its place, and not by its content


class Head(NamedTuple):
    layout: Layout
    worded: set[str]  # the scores and weights that have True or False in the first rows


def split_start(lines: list[str], files: Files, wanted: Wanted) -> Start:
    options = files.options
    separators = [options["sep"]] if "sep" in options else [*SEPARATORS, " "]
    if options.get("header", "true").lower() == "false":
        parses = {each: _parse(lines, each, options) for each in separators[: len(SEPARATORS)]}
        separator, below = max(parses.items(), key=lambda parse: len(parse[1][0]))
        return Start(separator, [], below)
    separator, rows, position = _find_header(lines, separators, _list_needed(files, wanted), options)
    return Start(separator, rows[: position + 1], [row for row in rows[position + 1 :] if any(row)])


def read_head(file: str, start: Start, last_line: str, quoting: Quoting, files: Files, wanted: Wanted) -> Head:
    (separator, skipped, below), settings = start, wanted.settings
    has_comments = is_like_a_row = False
    if not skipped:
        names = [f"_c{at}" for at in range(len(below[0]))]
    else:
        header = _without_numpys_mark(skipped[-1], below, separator, wanted)
        names = _name_columns(file, header, _list_needed(files, wanted))
        # In any other first column, "# 7" may be a value.
        has_comments = header != skipped[-1] and names[0] in (settings.label, *settings.number_columns)
        is_like_a_row = could_be_values(skipped[-1], wanted)
        for fields in skipped[:-1]:
            if is_like_a_row or could_be_a_row(names, fields, below, wanted):
                raise SparkRocError(
                    f"{file} has a line above its header that looks like data, or a header that does: "
                    f"{listed(fields)}. Move that line below the header, or remove it."
                )
        names = with_unnamed_field(names, below, separator, last_line, wanted)
    stored = tuple(f"_{name}" if files.is_partition(name) else name for name in names)
    return Head(Layout(separator, stored, quoting, has_comments, is_like_a_row), with_words(names, below, wanted))


def _list_needed(files: Files, wanted: Wanted) -> list[str]:
    return [name for name in wanted.names if not files.is_partition(name)]


def _without_numpys_mark(header: list[str], below: list[list[str]], separator: str, wanted: Wanted) -> list[str]:
    """NumPy starts a header with "# ", and so does a name such as "# of items"."""
    first, *rest = header or [""]
    if first == "#" and separator == " " and all(len(row) < len(header) for row in below if row[0] != "#"):
        return rest
    name = first.removeprefix("# ").lstrip()
    is_mark = name != first and not wanted.uses(first) and _folded(name) not in map(_folded, rest)
    return [name, *rest] if is_mark else header


def _find_header(
    lines: list[str], separators: list[str], wanted: list[str], options: dict[str, str]
) -> tuple[str, list[list[str]], int]:
    """The first line with the most of the wanted names. A title has spaces too, so those must give every name."""
    candidates, names = [], set(map(_folded, wanted))
    for rank, separator in enumerate(separators):
        rows = _parse(lines, separator, options)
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
            raise SparkRocError(
                f"The column {name!r} does not exist in {file}. The columns are: {listed(header, 200)}. "
                "If the file was misread, give --option sep=CHARACTER, header=false if it has no header, or "
                "encoding=NAME if it is not UTF-8, as in --option encoding=UTF-16."
            )
        names[matches[0]] = name
    return names


def _parse(lines: list[str], separator: str, options: dict[str, str]) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines)) + len(lines)))
    dialects = list_dialects(separator, options)
    reading: dict[str, Any] = {"quoting": csv.QUOTE_NONE}
    if dialects:
        _, quote, escape = next((dialect for dialect in dialects if dialect.fits(lines)), dialects[0])
        lines, reading = [line.replace(escape + quote, quote + quote) for line in lines], {"quotechar": quote}
    # The csv module knows only separators of one character.
    marked = (line.replace(separator, "\x1f") + "\n" for line in lines)
    rows = csv.reader(marked, delimiter="\x1f", skipinitialspace=True, **reading)
    return [[field.replace("\x1f", separator).strip(PADDING) for field in row] for row in rows]


def _folded(name: str) -> str:
    return name.strip(PADDING).lower()
