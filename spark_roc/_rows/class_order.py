"""Score columns are paired with classes by position. Their names may say that this is not what was meant."""

import re
from collections.abc import Sequence

from spark_roc._model.errors import SparkRocError
from spark_roc._rows.labels import canonical

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")


def check_class_order(columns: Sequence[str], classes: Sequence[str]) -> None:
    phrases = _strip_shared_words([canonical(each) if each[-1:].isdigit() else each for each in classes])
    named = [_find_classes(column, phrases) for column in _strip_shared_words(columns)]
    for at, own in enumerate(named):
        for other in own if at not in own else ():
            # p0, p1, p2 may only count the columns of the classes 1, 2, 3.
            if all(named) or not phrases[other].strip().isdigit():
                raise SparkRocError(
                    f"The score {columns[at]!r} is named after the class {classes[other]!r}, but stands in the place "
                    f"of {classes[at]!r}. Give the scores in the order of the classes, or rename the columns."
                )


def _strip_shared_words(names: Sequence[str]) -> list[str]:
    """Each name's words between spaces, less those that all start or end with, such as the prob of prob_a."""
    words = [[word.lower() for word in _WORD.findall(name)] for name in names]
    for end in (0, -1):
        while min(map(len, words)) > 1 and len({own[end] for own in words}) == 1:
            words = [own[1:] if end == 0 else own[:-1] for own in words]
    return [f" {' '.join(own)} " for own in words]


def _find_classes(column: str, phrases: list[str]) -> list[int]:
    """The positions of those that it names. not_fraud names the class "not fraud", and not "fraud" too."""
    found = {at: phrase for at, phrase in enumerate(phrases) if phrase.strip() and _is_in(phrase, column)}
    return [at for at, own in found.items() if not any(own != longer and own in longer for longer in found.values())]


def _is_in(phrase: str, column: str) -> bool:
    """As whole words; or, if it is long enough to be no accident, as the end of one, like the cat of probcat."""
    return phrase in column or (len(phrase.strip()) > 2 and column.endswith(phrase.lstrip()))
