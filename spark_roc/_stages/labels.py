"""Which rows are positive.

Each label becomes one bit, its mark. A scan ORs the marks together, which shows the coding in use at no extra cost.
"""

from contextlib import suppress
from decimal import Decimal, InvalidOperation

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._stages.columns import Found, as_number, text_as_number, trimmed

ONE, TRUE, YES, CHOSEN, ZERO, MINUS_ONE, FALSE, NO, OTHER = (1 << bit for bit in range(9))
ALL_MARKS = (1 << 9) - 1
_NUMBERS = {1: ONE, 0: ZERO, -1: MINUS_ONE}
_WORDS = {"true": TRUE, "false": FALSE, "yes": YES, "no": NO}
_CODINGS = (ONE | ZERO, ONE | MINUS_ONE, TRUE | FALSE, YES | NO)


def mark(label: Found, positive: str | float | bool | None) -> Column:
    """The label's mark, or null where the label is missing."""
    if not isinstance(label.type, T.StringType | T.NumericType | T.BooleanType | T.NullType):
        raise label.refuse("label", "booleans, numbers or text")
    is_text = isinstance(label.type, T.StringType)
    number = as_number(label, "label")
    missing = label.column.isNull() | as_word(label.column).isin("", "nan") if is_text else number.isNull()
    marks = F.when(missing, F.lit(None).cast("int"))
    if positive is not None:
        return marks.when(_matches(label, canonical(positive)), CHOSEN).otherwise(OTHER)
    for word, bit in _WORDS.items() if is_text else ():
        marks = marks.when(as_word(label.column) == word, bit)
    for value, bit in _NUMBERS.items():
        marks = marks.when(number == value, bit)
    return marks.otherwise(OTHER)


def is_positive(marks: Column) -> Column:
    return marks <= CHOSEN


def is_known_coding(seen: int) -> bool:
    return any(seen & ALL_MARKS & ~coding == 0 for coding in _CODINGS)


def as_word(label: Column) -> Column:
    return F.lower(trimmed(label.cast("string")))


def canonical(positive: str | float | bool) -> str:
    """One spelling for 1, 1.0 and " 1", and for True and "TRUE": a flag gives text where Python gives a value."""
    word = str(positive).strip().lower()
    number = _decimal(word)
    return word if number is None else format(number.normalize(), "f")


def _matches(label: Found, word: str) -> Column:
    number = _decimal(word)
    if isinstance(label.type, T.StringType):
        same_word = as_word(label.column) == word
        return same_word if number is None else same_word | (text_as_number(label.column) == float(number))
    if number is None:
        is_flag = word in _WORDS
        return label.column.cast("double") == float(word in ("true", "yes")) if is_flag else F.lit(False)
    if isinstance(label.type, T.LongType) and number == int(number) and abs(number) < 2**63:
        return label.column == int(number)  # as doubles, neighbouring ids would be equal
    if isinstance(label.type, T.FloatType):
        return label.column == F.lit(float(number)).cast("float")
    return label.column.cast("double") == float(number)


def _decimal(word: str) -> Decimal | None:
    with suppress(InvalidOperation):
        number = Decimal(word)
        if number.is_finite() and "_" not in word and abs(number.adjusted()) < 28:
            return number
    return None
