"""The user's own pattern for the names of a folder's files, such as "{well}_s{site}_w{channel}"."""

import re
from collections.abc import Sequence

from napari_egsis.errors import InputError
from napari_egsis.io.folders.tokens import MARKER, SECONDS, FileName, Token
from napari_egsis.io.formats.endings import ENDINGS

EACH_FILE = "none"
"""The pattern under which each file is an image of its own."""
_FIELDS = {
    "channel": ("C", r"[^/]+?"),
    "time": ("T", r"\d+"),
    "plane": ("Z", r"\d+"),
    **{unit: ("T", rf"(?P<{unit}>\d+(?:\.\d+)?)") for unit in SECONDS},
    "well": ("well", r"[A-Za-z]{1,2}[ _-]*\d+"),
    "row": ("row", r"[A-Za-z]{1,2}|\d+"),
    "column": ("column", r"\d+"),
    "site": ("site", r"\d+"),
    "ignore": ("ignore", r"[^/]*"),
}
"""Each field's group in the regular expression, and what it matches."""
_PART = re.compile(
    rf"(?P<marker>(?<![a-z*])(?:{MARKER}|d)[ _-]?)?\{{(?P<field>\w*)\}}"
    r"(?P<unit>(?<=s\})(?:s|sec|min|h|hrs?|d)(?![a-z]))?|.",
    re.I,
)
_NAMES = {"C": "channel", "T": "time", "Z": "plane"}
_ANY_TEXT = (r"[^/_. -](?:[^/]*[^/_. -])?", r"[^/_. -]+")
"""What a star may replace in a suggested pattern: all the text between two tokens, or a word."""
_STAR = "[^/]*"
_EXAMPLE = "{well}_s{site}_w{channel}"


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Make a regular expression for a file's path within its folder, without the ending."""
    text = pattern.strip().replace("\\", "/")
    text = next((text[: -len(end)] for end in ENDINGS if text.lower().endswith(end)), text)
    pieces, groups = list[str](), set[str]()
    for part in _PART.finditer(text):
        if part["field"] is None:
            pieces.append(_STAR if part[0] == "*" else re.escape(part[0]))
            continue
        if part["field"].lower() not in _FIELDS:
            known = ", ".join(f"{{{name}}}" for name in _FIELDS)
            raise InputError(f"A pattern cannot have {{{part['field']}}}. It may have {known}.")
        group, matches = _FIELDS[part["field"].lower()]
        group += str(len(pieces)) * (group == "ignore")
        if group in groups:
            raise InputError(f"The pattern {pattern} gives the {_NAMES.get(group, group)} twice.")
        groups.add(group)
        marker, matches = re.escape(part["marker"] or ""), rf"(?:{matches}){part['unit'] or ''}"
        if pieces[-1:] == [_STAR] and not marker and group in ("T", "Z", "site", "column"):
            pieces.append(r"(?<!\d)(?<!\d\.)")  # Or the star would take a number's first digits.
        within = group in _NAMES  # The group includes the marker, such as the "w" of "w1".
        pieces.append(
            f"(?P<{group}>{marker}{matches})" if within else f"{marker}(?P<{group}>{matches})"
        )
    if not groups:
        raise InputError(
            f"The pattern {pattern} has no field. Write one such as {_EXAMPLE}, or {EACH_FILE} to "
            "take each file as an image of its own."
        )
    return re.compile("".join(pieces), re.I)


def pattern_for(examples: Sequence[tuple[FileName, list[Token]]]) -> str:
    """Suggest the pattern that finds these tokens in as many of the names as possible."""

    def fitting(pattern: str) -> int:
        expression, count = compile_pattern(pattern), 0
        for name, tokens in examples:
            if match := expression.fullmatch(name.text):
                found = FileName.matched(match).tokens
                count += {t.span for t in found} == {t.span for t in tokens}
        return count

    return max((_pattern_from(*examples[0], text) for text in _ANY_TEXT), key=fitting)


def _pattern_from(name: FileName, tokens: list[Token], any_text: str) -> str:
    pattern, place = "", 0
    for token in sorted(tokens, key=lambda token: token.span):
        marker = "" if token.number is None else re.split(r"\d", token.text)[0]
        pattern += re.sub(any_text, "*", name.text[place : token.span[0]])
        pattern += f"{marker}{{{_NAMES[token.axis]}}}"
        place = token.span[1]
    return re.sub(r"^\*[^{/]*\*", "*", pattern + re.sub(any_text, "*", name.text[place:]))
