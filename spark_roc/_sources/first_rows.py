"""What the values in a delimited file's first rows tell, which its header does not."""

from itertools import takewhile

from spark_roc._model.settings import Settings
from spark_roc._rows.labels import WORDS
from spark_roc._sources.wanted import Wanted

AFTER_THE_LAST = "_after_the_last"
BOOLEANS = {"true": "1", "false": "0"}


def could_be_a_row(names: list[str], fields: list[str], below: list[list[str]], wanted: Wanted) -> bool:
    worded = with_words(names, below, wanted)
    as_numbers = ["0" if name in worded else field for name, field in zip(names, fields, strict=False)]
    return len(fields) == len(names) and _looks_like_data(names, as_numbers, wanted.settings)


def could_be_values(header: list[str], wanted: Wanted) -> bool:
    """Whether a row may read just like the header, as under the 0,1 that pandas gives unnamed columns."""
    used = [name for name in header if name and wanted.uses(name)]
    return bool(used) and all(_number(name) is not None or name.lower() in WORDS for name in used)


def _looks_like_data(names: list[str], fields: list[str], settings: Settings) -> bool:
    row = dict(zip(names, fields, strict=False))
    label = row.get(settings.label, "0")
    is_any_label = (settings.positive is not None and label != "") or label in settings.classes
    is_any_label |= settings.trials is not None and _number(label) is not None
    is_label = is_any_label or _number(label) in (-1, 0, 1) or label.lower() in WORDS
    return is_label and all(_number(row.get(name, "0")) is not None for name in settings.number_columns)


def with_unnamed_field(names: list[str], rows: list[list[str]], separator: str, line: str, wanted: Wanted) -> list[str]:
    """Every row may have one field too many: R's row name, or a separator at its end. In doubt, they are malformed."""
    if {len(row) for row in rows} != {len(names) + 1}:
        return names
    settings = wanted.settings
    gain = sum(_looks_like_data(names, row[1:], settings) - _looks_like_data(names, row, settings) for row in rows)
    may_start_named = gain >= 0 and len({row[0] for row in rows}) == len(rows)
    mostly_gains = gain > len(rows) / 2  # a few rows may gain only because they lack a value
    if not mostly_gains and not any(row[-1] for row in rows) and not line.endswith('"'):
        return names if may_start_named else [*names, AFTER_THE_LAST]
    is_as_r_writes = line.startswith('"') and (separator != "," or all(row[0].isdigit() for row in rows))
    is_proven = is_as_r_writes or (mostly_gains and (separator != "," or _rules_out_a_comma(names, rows, wanted)))
    return ["_row_name", *names] if may_start_named and is_proven else names


def with_words(names: list[str], rows: list[list[str]], wanted: Wanted) -> set[str]:
    """The scores and weights in which True or False is seen."""
    settings = wanted.settings
    numbers = {*settings.number_columns} - {settings.label, *settings.group_columns}
    cells = ((name, value.lower()) for row in rows for name, value in zip(names, row, strict=False) if name in numbers)
    return {name for name, word in cells if word in BOOLEANS}


def _rules_out_a_comma(names: list[str], rows: list[list[str]], wanted: Wanted) -> bool:
    """In 7,0,9,1 the score may as well be 0,9. And in 7,A,Austin, TX,0.9,1 the fields before it prove nothing."""
    settings = wanted.settings
    scores = (value for row in rows for name, value in zip(names, row[1:], strict=True) if name in settings.score)
    unproven = takewhile(lambda name: name not in (settings.label, *settings.score), names)
    return any("." in score for score in scores) and not any(map(wanted.uses, unproven))


def _number(text: str) -> float | None:
    """Of the first element, if it is a list."""
    try:
        return float(text.strip("[]%").partition(" ")[0].rstrip(",").replace(",", "."))
    except ValueError:
        return None
