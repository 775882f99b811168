"""CSV as people save it. Every field is read as text, so that 007 stays 007."""

import re
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._model.errors import NoRowsError, SparkRocError
from spark_roc._model.sql import split_tokens
from spark_roc._model.texts import listed
from spark_roc._rows.columns import changed, quoted, trimmed
from spark_roc._rows.labels import meaning
from spark_roc._rows.unions import union
from spark_roc._sources import decimals
from spark_roc._sources.files import Files, text_fields
from spark_roc._sources.first_rows import AFTER_THE_LAST, BOOLEANS
from spark_roc._sources.headers import Layout, read_head, split_start
from spark_roc._sources.quotes import Quoting, check_quotes
from spark_roc._sources.sql_numbers import name_decimal_columns
from spark_roc._sources.starts import read_starts
from spark_roc._sources.text_rows import KEEP_MALFORMED, MALFORMED, text_source
from spark_roc._sources.wanted import Source, Wanted

_ADVICE = (
    "A line must have as many fields as the header: name every column there, and quote values that hold a separator."
)
_TRIMMING = {"ignoreleadingwhitespace": "true", "ignoretrailingwhitespace": "true"}
_JOINT = "\x1f"
_NO_LETTER_OR_DIGIT = "[^0-9A-Za-z]"


def read_delimited(files: Files, wanted: Wanted) -> Source:
    files = replace(files, options=_checked(files.options), texts=files.partitions)
    if not (first_lines := read_starts(files)):
        raise NoRowsError("The input has no rows: its files are empty.")
    # Each file has a header of its own, and may order its columns in its own way.
    starts = {uri: split_start(lines, files, wanted) for uri, lines in first_lines.items()}
    quoting: dict[str, Quoting] = {}
    for separator, own in files.by_kind({uri: start.separator for uri, start in starts.items()}).items():
        titles = {line.lstrip() for uri in own.uris for line in first_lines[uri][: len(starts[uri].skipped[:-1])]}
        has_comments = any(
            fields[0].startswith("#") for uri in own.uris for fields in starts[uri].skipped[-1:] if fields
        )
        quoting |= check_quotes(own, separator, titles, has_comments)
    heads = {uri: read_head(uri, starts[uri], first_lines[uri][-1], quoting[uri], files, wanted) for uri in starts}

    layouts = {}
    for layout, own in files.by_kind({uri: head.layout for uri, head in heads.items()}).items():
        skipped = [fields for uri in own.uris for fields in starts[uri].skipped]
        layouts[layout] = _read_rows(own, layout, skipped, bool(wanted.shown_sql))
    _require_named_columns({head.layout: uri for uri, head in heads.items()}, wanted)
    worded = _without_numbers({name for head in heads.values() for name in head.worded}, list(layouts.values()))
    mark = files.options.get("decimal")
    parts = [_with_decimal_points(rows, wanted, mark, layout, worded) for layout, rows in layouts.items()]
    source = text_source(union(parts), wanted, files.partitions, _ADVICE)
    return replace(source, rows=_with_booleans(source.rows, worded)) if worded else source


def _checked(given: dict[str, str]) -> dict[str, str]:
    options = {{"delimiter": "sep", "charset": "encoding"}.get(key, key): value for key, value in given.items()}
    if "sep" in options:
        options["sep"] = options["sep"].replace("\\t", "\t")
    if options.get("sep") == "" or len(options.get("quote", "")) > 1 or options.get("decimal", ".") not in (".", ","):
        raise SparkRocError("The options sep and quote take a character, and decimal takes a point or a comma.")
    return options | {"multiline": "true"} if _is_cut_at_bytes(options) else options


def _is_cut_at_bytes(options: dict[str, str]) -> bool:
    """Whether Spark, reading line by line, would cut characters in two."""
    return options.get("encoding", "").upper().replace("-", "").startswith(("UTF16", "UTF32"))


def _require_named_columns(examples: dict[Layout, str], wanted: Wanted) -> None:
    """In the union a missing column is null, and a condition would drop the whole file."""
    known = {name.lower() for layout in examples for name in layout.names}
    added = list(map(str.lower, wanted.columns))
    for at, sql in enumerate([*wanted.columns.values(), wanted.where or ""]):
        named = {token.path[0] for token in split_tokens(sql) if token.kind == "n"} & known - {*added[:at]}
        for layout, uri in examples.items():
            if lacking := sorted(named - {name.lower() for name in layout.names}):
                raise SparkRocError(
                    f"The SQL names {lacking[0]!r}, so it cannot be applied to {uri}, whose columns are: "
                    f"{listed(layout.names)}. Mend the SQL or that file's header."
                )


def _read_rows(files: Files, layout: Layout, skipped: list[list[str]], has_sql: bool) -> DataFrame:
    is_multiline = files.options.get("multiline", str(layout.quoting.has_line_breaks)).lower() == "true"
    reader = files.reader("csv", multiline=str(is_multiline), **_TRIMMING).options(**KEEP_MALFORMED)
    reader = reader.options(sep=layout.separator, escape=layout.quoting.escape, header=layout.has_header_like_a_row)
    names, skipped = layout.names, [] if layout.has_header_like_a_row else skipped
    rows = files.load(reader, text_fields([*names, MALFORMED]))
    # Headers, titles and blank rows are known by their content. Reading every field also makes Spark count them,
    # which it skips when columns are pruned.
    fields = (trimmed(quoted(name)) for name in names)
    content = F.concat_ws(_JOINT, *(F.when(field != "", field) for field in fields))
    if is_multiline:  # the header was found among lines that are not blank
        content = F.regexp_replace(content, r"[\r\n][ \r\n]*[\r\n]|\r", "\n")
    lines = {_JOINT.join(filter(None, line[: len(names)])) for line in skipped}
    # Only a reader of single lines drops a byte-order mark, and after one a quote is a character like any other.
    marked = {re.sub(f"^[^{_JOINT}]*", r'"\g<0>"', line) for line in lines}
    # A line such as ",,1,0.9" is not blank, although all its values lie beyond the header's columns.
    known = {re.sub(_NO_LETTER_OR_DIGIT, "", "".join(line)) for line in skipped}
    is_shifted = (content == "") & ~F.regexp_replace(MALFORMED, _NO_LETTER_OR_DIGIT, "").isin("", *known)
    is_row = ~content.isin("", *lines, *marked) | is_shifted
    if layout.has_comments:
        is_row &= ~F.coalesce(quoted(names[0]).rlike("^#( |$)"), F.lit(False))
    malformed = F.col(MALFORMED)
    if AFTER_THE_LAST in names:
        line = F.concat_ws(layout.separator, *(F.coalesce(quoted(name), F.lit("")) for name in names))
        malformed = F.when(trimmed(F.col(AFTER_THE_LAST)) != "", F.coalesce(malformed, line)).otherwise(malformed)
    if has_sql:  # Spark may work that out before it drops a header, whose words would fail it
        malformed = F.when(is_row, malformed).otherwise("")
    return rows.where(is_row).withColumn(MALFORMED, malformed)


def _without_numbers(names: set[str], parts: list[DataFrame]) -> list[str]:
    """True among numbers stays invalid, however late the first number comes."""
    if not names:
        return []
    sound = union(parts).where(F.col(MALFORMED).isNull())
    found = sound.agg(*(F.max(quoted(name).rlike(r"^\W*\d")) for name in names)).collect()[0]
    return [name for name, has_number in zip(names, found, strict=True) if not has_number]


def _with_booleans(rows: DataFrame, worded: list[str]) -> DataFrame:
    """True becomes 1 only now, since the user's SQL is written for the words."""
    texts = {name: quoted(name) for name, kind in rows.dtypes if kind == "string" and name in worded}
    return changed(rows, {name: F.coalesce(meaning(own, BOOLEANS), own) for name, own in texts.items()})


def _with_decimal_points(
    rows: DataFrame, wanted: Wanted, mark: str | None, layout: Layout, worded: list[str]
) -> DataFrame:
    """The numbers stay text, so that a message can show a bad one."""
    settings = wanted.settings
    counts = [settings.label] if settings.trials is not None else []
    numbers = sorted({*settings.number_columns, *counts} & {*rows.columns} - {*worded})
    sources = [name for name in rows.columns if wanted.is_in_sql(name) and wanted.feeds_a_number(name)]
    in_sql = {name: own for name, own in name_decimal_columns(rows, wanted).items() if name in layout.names}
    if mark is None:
        sound, proving = rows.where(F.col(MALFORMED).isNull()), sorted({*numbers, *sources, *in_sql})
        mark = decimals.decimal_mark(sound, proving, layout.separator, settings.invalid == "error") if proving else "."

    def with_point(name: str) -> Column:
        text = quoted(name)
        return F.when(decimals.is_number(text), decimals.with_decimal_point(text, mark)).otherwise(text)

    rows = rows.withColumns({own: with_point(name) for name, own in in_sql.items()})
    read = {name: decimals.with_decimal_point(quoted(name), mark) for name in {*numbers} - {*settings.group_columns}}
    read |= {name: with_point(name) for name in {*sources} - {*read, *settings.group_columns}}
    if settings.label not in read:
        read[settings.label] = F.regexp_replace(quoted(settings.label), r"^([+-]?\d+),(0{1,2}|0{4,})$", "$1.$2")
    return changed(rows, read)
