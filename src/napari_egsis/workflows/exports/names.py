"""The names of a project's images in tables and messages."""

from collections import Counter
from collections.abc import Sequence

CLASS_NAMES = "classes.csv"
"""The file that names the values of a class mask."""
_NAMED = 5


def unique_name(name: str, counts: Counter[str]) -> str:
    """`name`, with a number after it if `counts` has seen it in any case."""
    unique = name
    while counts[unique.casefold()]:
        counts[name.casefold()] += 1
        unique = f"{name} ({counts[name.casefold()]})"
    counts[unique.casefold()] += 1
    return unique


def named(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return ", ".join(f"'{name}'" for name in names[:_NAMED]) + f" and {more} more" * (more > 0)
