"""AWS Glue hands a script its own arguments along with the user's."""

import re
from collections.abc import Sequence

_OWN = re.compile(
    r"--([A-Z]+(_[A-Z]+)+|(Redshift)?TempDir|scriptLocation|class|conf|debug|mode|endpoint|encryption-type|jars"
    r"|(additional|auto|continuous|customer|datalake|disable|enable|executor|extra|glue|internal|job|library|python"
    r"|spark|tenant|use|user|write)-[\w-]+)(=.*)?",
    re.DOTALL,
)


def without_glues_own(argv: Sequence[str]) -> list[str]:
    """Only under Glue, and only flags of its kinds: a mistyped one of ours stays an error."""
    if not any(re.match("--JOB_(ID|RUN_ID|NAME)(=|$)", word) for word in argv):
        return list(argv)
    kept, is_glues = [], False
    for word in argv:
        if word.startswith("--"):
            is_glues = bool(_OWN.fullmatch(word))
        if not is_glues and word:  # Glue gives a switch an empty value
            kept.append(word)
    return kept
