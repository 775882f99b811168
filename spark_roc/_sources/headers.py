"""Finding a delimited file's header and separator, by the column names that the run needs.

A general sniffer lacks those names. The csv module's, pandas' and DuckDB's each lose rows between stray quotes.
"""

import csv
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from spark_roc._model.errors import SparkRocError
from spark_roc._model.settings import Settings
from spark_roc._model.texts import listed
from spark_roc._rows.columns import PADDING
from spark_roc._rows.labels import WORDS
from spark_roc._sources.starts import SEPARATORS, Start
from spark_roc._sources.wanted import Wanted

AFTER_THE_LAST = "_after_the_last"


class Layout(NamedTuple):
    separator: str
    names: tuple[str, ...]
    escape: str
    has_line_breaks: bool


class Head(NamedTuple):
    layout: Layout
    skipped: list[list[str]]  # the header and the lines above it, as fields


def read_head(file: str, start: Start, needed: list[str], wanted: Wanted, options: dict[str, str]) -> Head:
    if start.lines[0].count("\0") > 1:
        raise SparkRocError(f"{file} is not UTF-8 text. If it is UTF-16, give --option encoding=UTF-16.")
    separators = [options["sep"]] if "sep" in options else [*SEPARATORS, " "]
    if options.get("header", "true").lower() == "false":
        widths = {each: len(_parse(start, each, options)[0]) for each in separators[: len(SEPARATORS)]}
        separator = max(widths, key=widths.__getitem__)
        return Head(Layout(separator, tuple(f"_c{at}" for at in range(widths[separator])), *start[1:]), [])

    separator, rows, position = _find_header(start, separators, needed, options)
    above, header, below = rows[:position], rows[position], [row for row in rows[position + 1 :] if any(row)]
    names = _name_columns(file, header, needed)
    for fields in above:
        if len(fields) == len(names) and _looks_like_data(names, fields, wanted.settings):
            raise SparkRocError(
                f"{file} has a line above its header that looks like data: {listed(fields)}. "
                "Move it below the header, or remove it."
            )
    if below and all(len(row) == len(names) + 1 for row in below):
        names = _with_unnamed_column(names, below, separator, start.lines[-1], wanted)
    return Head(Layout(separator, names, _escape(start, separator), start.has_line_breaks), [*above, header])


def _escape(start: Start, separator: str) -> str:
    """R writes spaces by default, and then backslashes."""
    return "\\" if separator == " " and any('\\"' in line for line in start.lines) else start.escape


def _find_header(
    start: Start, separators: list[str], wanted: list[str], options: dict[str, str]
) -> tuple[str, list[list[str]], int]:
    """The first line with the most of the wanted names. A title has spaces too, so those must give every name."""
    candidates = []
    for rank, separator in enumerate(separators):
        rows = _parse(start, separator, options)
        for position, fields in enumerate(rows):
            present = set(map(_folded, fields))
            fit = sum(_folded(name) in present for name in wanted), len(present - {""}) > 1
            if wanted and fit == (len(wanted), True):
                return separator, rows, position
            if rank < len(SEPARATORS):
                candidates.append((fit, -position, -rank, separator, rows))
    _, position, _, separator, rows = max(candidates)
    return separator, rows, -position


def _name_columns(file: str, header: list[str], wanted: list[str]) -> tuple[str, ...]:
    """The wanted columns under the user's spelling, and the others under their own where that is unique."""
    folded = list(map(_folded, header))
    spare = (f"_c{at}" + "_" * (f"_c{at}" in folded) for at in range(len(header)))
    names = [
        own if own and folded.count(_folded(own)) == 1 else other for own, other in zip(header, spare, strict=True)
    ]
    for name in wanted:
        matches = [at for at, field in enumerate(header) if field == name]
        matches = matches or [at for at, field in enumerate(folded) if field == _folded(name)]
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
    return tuple(names)


def _with_unnamed_column(
    names: tuple[str, ...], rows: list[list[str]], separator: str, line: str, wanted: Wanted
) -> tuple[str, ...]:
    """Every row has one field too many: a separator at its end, or R's row name. In doubt, the rows are malformed."""
    settings = wanted.settings
    gain = sum(_looks_like_data(names, row[1:], settings) - _looks_like_data(names, row, settings) for row in rows)
    may_end_bare = not any(row[-1] for row in rows) and not line.endswith('"')
    if gain < 0 or len({row[0] for row in rows}) < len(rows):
        return (*names, AFTER_THE_LAST) if may_end_bare and gain <= 0 else names
    is_as_r_writes = line.startswith('"') and (separator != "," or all(row[0].isdigit() for row in rows))
    # In 7,0,9,1 the score may as well be 0,9. And in 7,A,Austin, TX,0.9,1 the fields before it prove nothing.
    scores = (value for row in rows for name, value in zip(names, row[1:], strict=True) if name in settings.score)
    unproven = takewhile(lambda name: name not in (settings.label, *settings.score), names)
    is_no_comma = separator != "," or (any("." in score for score in scores) and not any(map(wanted.uses, unproven)))
    are_names = (is_as_r_writes or is_no_comma) if gain > 0 else (is_as_r_writes and not may_end_bare)
    return ("_row_name", *names) if are_names else names


def _looks_like_data(names: Sequence[str], fields: list[str], settings: Settings) -> bool:
    row = dict(zip(names, fields, strict=False))
    label = row.get(settings.label, "0")
    is_any_label = (settings.positive is not None and label != "") or label in settings.classes
    is_any_label |= settings.trials is not None and _number(label) is not None
    is_label = is_any_label or _number(label) in (-1, 0, 1) or label.lower() in WORDS
    return is_label and all(_number(row.get(name, "0")) is not None for name in settings.number_columns)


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


def _number(text: str) -> float | None:
    """Of the first element, if it is a list."""
    try:
        return float(text.strip("[]%").partition(" ")[0].rstrip(",").replace(",", "."))
    except ValueError:
        return None
