"""Wording that messages share."""


def counted(count: int, noun: str) -> str:
    """Such as "1 object" or "1,200 objects"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
