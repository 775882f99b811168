"""CSV as people save it. Every field is read as text, so that 007 stays 007."""

import re
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._model.errors import NoRowsError, SparkRocError, warn
from spark_roc._model.settings import Settings
from spark_roc._model.texts import described, listed
from spark_roc._rows.columns import changed, quoted, text_as_number, trimmed
from spark_roc._rows.labels import meaning
from spark_roc._rows.unions import union
from spark_roc._sources import decimals
from spark_roc._sources.files import Files, text_fields
from spark_roc._sources.first_rows import AFTER_THE_LAST, BOOLEANS
from spark_roc._sources.headers import Layout, read_head
from spark_roc._sources.starts import read_starts
from spark_roc._sources.stray_quotes import of_several_lines, record, swallowed_rows
from spark_roc._sources.text_rows import KEEP_MALFORMED, MALFORMED, needs_only, text_source, with_columns
from spark_roc._sources.wanted import Source, Wanted

_ESCAPE_ADVICE = r"""If quotes are escaped as \", as Spark writes them, give --option 'escape=\'."""
_ADVICE = (
    "A line must have as many fields as the header: name every column there, and quote values that hold a separator. "
    f"If quoted fields hold line breaks, give --option multiLine=true. {_ESCAPE_ADVICE}"
)
_TRIMMING = {"ignoreleadingwhitespace": "true", "ignoretrailingwhitespace": "true"}
_JOINT = "\x1f"
_NO_LETTER_OR_DIGIT = "[^0-9A-Za-z]"


def read_delimited(files: Files, wanted: Wanted) -> Source:
    asked = files.options.get("multiline", "").lower()
    files = replace(files, options=_checked(files.options), texts=files.partitions)
    # Each file has a header of its own, and may order its columns in its own way.
    heads = {uri: read_head(uri, own, files, wanted) for uri, own in read_starts(files).items()}
    if not heads:
        raise NoRowsError("The input has no rows: its files are empty.")

    layouts = {}
    for layout, own in files.by_kind({uri: head.layout for uri, head in heads.items()}).items():
        skipped = [fields for uri in own.uris for fields in heads[uri].skipped]
        layouts[layout] = own, _read_rows(own, layout, skipped, wanted.settings, asked)
    seen = {name for head in heads.values() for name in head.worded}
    worded = _without_numbers(seen, [rows for _, rows in layouts.values()])

    parts = []
    for layout, (own, rows) in layouts.items():
        parts.append(with_columns(_with_numbers(rows, wanted, files.options.get("decimal"), layout, worded), wanted))
        # In the union a missing column is null, and the condition would drop the whole file.
        if wanted.where is not None and len(layouts) > 1 and not needs_only(parts[-1], parts[-1].columns, wanted.where):
            raise SparkRocError(
                f"--where {wanted.where!r} cannot be applied to {own.uris[0]}, whose columns are: "
                f"{listed(layout.names)}. Mend the condition or that file's header."
            )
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


def _read_rows(files: Files, layout: Layout, skipped: list[list[str]], settings: Settings, asked: str) -> DataFrame:
    """`asked` is the user's own multiLine."""
    multiline = files.options.get("multiline", str(layout.has_line_breaks)).lower() == "true"
    rows = _parsed(files, layout._replace(has_line_breaks=multiline), skipped)
    if _is_cut_at_bytes(files.options) and asked != "true":
        # It cannot be read line by line, and nothing has proved that its quotes pair up.
        if example := of_several_lines(rows, layout):
            raise SparkRocError(
                f"Quotes enclose a line break in {described(example)}. If they are meant to, give --option "
                "multiLine=true. If one is stray, save the file as UTF-8."
            )
        return rows
    if not (multiline and (swallowed := swallowed_rows(rows, layout, settings))):
        return rows
    example, has_several = swallowed
    if not has_several:
        warn(
            f"Quotes join a line that looks like a row to others, so it does not count as one: {described(example)}. "
            "If a quote is stray, remove it or give --option multiLine=false."
        )
        return rows
    doubt = f"Quotes enclose lines that look like rows, such as {described(example)}."
    if asked:
        warn(f"{doubt} They are read as one field. If they are rows, look for a stray quote. {_ESCAPE_ADVICE}")
        return rows
    warn(f"{doubt} They are taken for stray, and each line for a row. If not, give --option multiLine=true.")
    return _parsed(files, layout._replace(has_line_breaks=False), skipped)


def _parsed(files: Files, layout: Layout, skipped: list[list[str]]) -> DataFrame:
    reader = files.reader("csv", escape=layout.escape, multiline=str(layout.has_line_breaks), **_TRIMMING)
    reader, names = reader.options(sep=layout.separator, header="false", **KEEP_MALFORMED), layout.names
    rows = files.load(reader, text_fields([*names, MALFORMED]))
    # Headers, titles and blank rows are known by their content. Reading every field also makes Spark count them,
    # which it skips when columns are pruned.
    fields = (trimmed(quoted(name)) for name in names)
    content = F.concat_ws(_JOINT, *(F.when(field != "", field) for field in fields))
    if layout.has_line_breaks:  # the header was found among lines that are not blank
        content = F.regexp_replace(content, r"[\r\n][ \r\n]*[\r\n]|\r", "\n")
    lines = {_JOINT.join(filter(None, line[: len(names)])) for line in skipped}
    # Only a reader of single lines drops a byte-order mark, and after one a quote is a character like any other.
    marked = {re.sub(f"^[^{_JOINT}]*", r'"\g<0>"', line) for line in lines}
    # A line such as ",,1,0.9" is not blank, although all its values lie beyond the header's columns.
    known = {re.sub(_NO_LETTER_OR_DIGIT, "", "".join(line)) for line in skipped}
    is_shifted = (content == "") & ~F.regexp_replace(MALFORMED, _NO_LETTER_OR_DIGIT, "").isin("", *known)
    rows = rows.where(~content.isin("", *lines, *marked) | is_shifted)
    if layout.has_comments:
        rows = rows.where(~F.coalesce(quoted(names[0]).rlike("^#( |$)"), F.lit(False)))
    if AFTER_THE_LAST not in names:
        return rows
    is_too_long = trimmed(F.col(AFTER_THE_LAST)) != ""
    return rows.withColumn(MALFORMED, F.when(is_too_long, record(layout)).otherwise(F.col(MALFORMED)))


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


def _with_numbers(rows: DataFrame, wanted: Wanted, mark: str | None, layout: Layout, worded: list[str]) -> DataFrame:
    """With decimal points. They stay text, so that a message can show a bad one, unless some SQL needs them."""
    settings = wanted.settings
    counts = [settings.label] if settings.trials is not None else []
    numbers = sorted({*settings.number_columns, *counts} & {*rows.columns} - {*worded})
    sources = [name for name in rows.columns if wanted.is_in_sql(name) and wanted.feeds_a_number(name)]
    if mark is None:
        sound, proving = rows.where(F.col(MALFORMED).isNull()), [*numbers, *sources]
        mark = decimals.decimal_mark(sound, proving, layout.separator, settings.invalid == "error") if proving else "."
    read = {name: decimals.with_decimal_point(quoted(name), mark) for name in {*numbers} - {*settings.group_columns}}
    read |= {name: text_as_number(text) for name, text in read.items() if wanted.is_in_sql(name)}
    for name in {*sources} - {*read, *settings.group_columns}:
        text = quoted(name)
        read[name] = F.when(decimals.is_number(text), decimals.with_decimal_point(text, mark)).otherwise(text)
    if settings.label not in read:
        read[settings.label] = F.regexp_replace(quoted(settings.label), r"^([+-]?\d+),(0{1,2}|0{4,})$", "$1.$2")
    return changed(rows, read)
