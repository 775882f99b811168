"""Where the user's SQL takes a column as text, and where it may take it as a number."""

import re

from spark_roc._model.sql import Token, match_kinds, split_tokens

GIVES_TEXT = (
    "[blr]?trim|concat(?:_ws)?|get_json_object|[lu]case|lower|upper|left|right|[lr]pad|regexp_(?:extract|replace|substr)"
    "|replace|reverse|split_part|string|substr(?:ing(?:_index)?)?|translate"
)
_TAKES_TEXT = re.compile(
    f"{GIVES_TEXT}|(?:try_)?(?:cast|to_date|to_number|to_timestamp)|(?:big)?int|binary|boolean|date|decimal|timestamp"
    "|(?:char_)?length|len|contains|(?:starts|ends)with|instr|locate|regexp_(?:count|like)|split|from_json"
    "|unix_timestamp|aes_(?:en|de)crypt|(?:un)?base64|unhex|crc32|hash|xxhash64|hmac|md5|sha[12]?"
)
_TAKE_A_UNIT = {"extract", "timestampadd", "timestampdiff"}
# In the kinds of `sql.py`: a name alone, compared with a literal in quotes, joined by ||, or a unit or a type.
_AS_TEXT = ("^n$", r"nN?(?:=[sq]|<s|Bs|I\([sq])", "(?:[sq]=|s<)n", "CnW[sq]", "nJ", "Jn", "V-?[sqd]n", "An")


def find_number_uses(sql: str) -> list[Token]:
    """The names that this SQL does not plainly take as text."""
    tokens = split_tokens(sql)
    as_text = {token for pattern in _AS_TEXT for token in match_kinds(tokens, pattern)}
    arguments = match_kinds(tokens, r"(?<=[(,])n(?=[,)A])")
    as_text |= {token for token in arguments if token.functions[-1:] and _TAKES_TEXT.fullmatch(token.functions[-1])}
    as_text |= {token for token in match_kinds(tokens, r"(?<=f\()n") if token.functions[-1] in _TAKE_A_UNIT}
    as_text -= find_double_casts(tokens)
    return [token for token in tokens if token.kind == "n" and token not in as_text]


def find_double_casts(tokens: list[Token]) -> set[Token]:
    """The names in double(NAME) and cast(NAME AS double)."""
    found = set()
    for at, token in enumerate(tokens[2:], 2):
        call = " ".join(each.text.lower() for each in (*tokens[at - 2 : at], *tokens[at + 1 : at + 3]))
        if token.kind == "n" and call.startswith(("double ( )", "float ( )", "cast ( as double", "cast ( as float")):
            found.add(token)
    return found
