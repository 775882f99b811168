"""How the user's SQL takes a column of a text file: as the text that was typed, through a cast, or as a number."""

import re
from enum import Enum, auto

from spark_roc._model.sql import Token, match_kinds, split_tokens

_TAKES_TEXT = re.compile(
    "[blr]?trim|concat(_ws)?|get_json_object|[lu]case|lower|upper|left|right|[lr]pad|regexp_.*|replace|reverse"
    "|split(_part)?|string|substr(ing(_index)?)?|translate|(char_)?length|len|contains|(starts|ends)with|instr|locate"
    "|(try_)?to_(date|number|timestamp)|binary|boolean|date|timestamp|unix_timestamp|from_json"
    "|aes_(en|de)crypt|(un)?base64|unhex|crc32|hash|xxhash64|hmac|md5|sha[12]?"
)
_TAKES_A_UNIT = {"extract", "timestampadd", "timestampdiff"}
_PICKS_A_VALUE = {"coalesce", "if", "ifnull", "nvl", "nullif"}
# In the kinds of `sql.py`.
_AS_TEXT = (
    "^n$",  # a
    r"nN?(=[sq]|<s|Bs|I\([sq])",  # a = '1.10', a < 'b', a BETWEEN 'b' ..., a NOT IN ('1')
    "([sq]=|s<)n",  # '1.10' = a
    "CnW[sq]",  # CASE a WHEN '1'
    "nJ",  # a || ...
    "Jn",  # ... || a
    "V-?[sqd]n",  # the unit in INTERVAL 1 day
    "An",  # the type in AS date
)


class Use(Enum):
    NUMBER = auto()
    DOUBLE = auto()  # a number that may have a fraction, whatever the first values are
    CAST = auto()  # the text, with a decimal point


def find_uses(sql: str, is_key: bool = False) -> dict[Token, Use]:
    """The names that are not plainly taken as text. `is_key` says that the SQL gives a group."""
    tokens = split_tokens(sql)
    as_text = {token for pattern in _AS_TEXT for token in match_kinds(tokens, pattern)}
    arguments = match_kinds(tokens, r"(?<=[(,])n(?=[,)])")
    as_text |= {token for token in arguments if token.functions and _TAKES_TEXT.fullmatch(token.functions[-1])}
    as_text |= {token for token in match_kinds(tokens, r"(?<=f\()n") if token.functions[-1] in _TAKES_A_UNIT}
    outermost = [token.text.lower() for token in tokens if not token.depth]
    if is_key and len(outermost) == 3 and outermost[0] in _PICKS_A_VALUE:
        as_text |= {token for token in arguments if token.depth == 1}
    if is_key and outermost[:1] + outermost[-1:] == ["case", "end"]:
        as_text |= {token for token in match_kinds(tokens, "(?<=R)n(?=[WRn])") if not token.depth}
    uses = {token: _find_use(tokens, at) for at, token in enumerate(tokens) if token.kind == "n"}
    return {token: use for token, use in uses.items() if use and token not in as_text}


def _find_use(tokens: list[Token], at: int) -> Use | None:
    around = " ".join(each.text.lower() for each in (*tokens[max(at - 2, 0) : at], *tokens[at + 1 : at + 3]))
    if re.match(r"(double|float) \( \)|cast \( as (double|float)", around):
        return Use.DOUBLE
    if re.match(r"(try_)?cast \( as (string|varchar|date|timestamp)", around):
        return None
    return Use.CAST if re.match(r"(try_)?cast \( as|((big)?int|decimal) \( \)", around) else Use.NUMBER
