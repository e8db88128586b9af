"""The entries of an entity list, and the checks on a regular expression in one."""

import math
import re
from functools import lru_cache

import regex

from morrow.data import limits
from morrow.errors import InputError, quote

COLUMNS = ("slot", "value", "canonical", "pattern")
Entry = tuple[str, str, str, str]
"""The cells under `COLUMNS`. It has a value or a pattern. Without a slot it is a synonym, which holds for any slot."""

_REPEAT = re.compile(r"(\)?)\{(\d{1,20})(?:,\d*)?\}")


@lru_cache(limits.MAX_PATTERNS)
def compiled(pattern: str) -> regex.Pattern[str]:
    """Compile a pattern that ignores case. Compiling unrolls counted repeats, so huge ones are refused first."""
    repeats = _REPEAT.findall(pattern)
    of_groups = math.prod(max(1, int(number)) for group, number in repeats if group)
    if of_groups * max([1, *(int(number) for group, number in repeats if not group)]) > limits.MAX_REPEATS:
        raise InputError(f"the pattern {quote(pattern)} has too many repeats. Write + in place of a large count.")
    try:
        return regex.compile(pattern, regex.IGNORECASE)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise InputError(f"the pattern {quote(pattern)} is not a regular expression ({error}). Correct it.") from None
