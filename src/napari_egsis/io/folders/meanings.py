"""Decide, from all the names in a folder, which of their tokens mean what they seem to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise
from statistics import median

from napari_egsis.io.folders.tokens import (
    COUNTERSTAIN,
    STAIN,
    Certainty,
    Name,
    Token,
    stain_token,
)
from napari_egsis.io.folders.wells import places_in

_FEW_CHANNELS, _LONG_SERIES = 8, 4
_WORD = re.compile(r"[^\W_]+")
_SITE = re.compile(r"(?<![a-z])(?:s|f|site|fld|field|pos|xy)[ _-]?\d", re.I)
_Found = list[tuple[Name, Token]]


class _Verdict(Enum):
    YES = auto()
    NO = auto()
    ASK = auto()


def settle(names: Sequence[Name]) -> list[tuple[Name, Token]]:
    """Leave each name at most one token per axis. Return those that only the user can judge.

    A token counts if the user or an instrument stated it, or if two files differ in it alone.
    """
    _drop_wells(names)
    _add_other_stains(names)
    families: dict[tuple[str, str], _Found] = defaultdict(list)
    texts: dict[tuple[object, ...], set[str]] = defaultdict(set)
    for name in names:
        for token in name.tokens:
            families[token.family].append((name, token))
            texts[token.family, name.without([token])].add(token.text.lower())

    def varies(name: Name, token: Token) -> bool:
        return len(texts[token.family, name.without([token])]) > 1

    verdicts = {
        key: _verdict([one for one in own if varies(*one)]) for key, own in families.items()
    }
    for name in names:
        kept = [
            token
            for token in name.tokens
            if token.certainty == Certainty.STATED or verdicts[token.family] != _Verdict.NO
        ]
        kept.sort(key=lambda token: (varies(name, token), token.certainty, token.span))
        name.tokens = list({token.axis: token for token in kept}.values())
    return [
        (name, token)
        for name in names
        for token in name.tokens
        if verdicts[token.family] == _Verdict.ASK and varies(name, token)
    ]


def usual_step(numbers: Sequence[float]) -> float:
    steps = [after - before for before, after in pairwise(sorted(set(numbers)))]
    return min(steps, key=lambda step: (abs(step - median(steps)), step), default=1)


def _verdict(found: _Found) -> _Verdict:
    if not found:
        return _Verdict.NO
    token = found[0][1]
    if token.certainty >= Certainty.WORD:
        return _Verdict.YES
    if token.axis != "C":
        return _of_series(found)
    if len({token.text.lower() for _, token in found}) > _FEW_CHANNELS:
        return _Verdict.NO
    return _of_stains(found) if token.certainty == Certainty.STAIN else _of_channel_letters(found)


def _of_series(found: _Found) -> _Verdict:
    """Unlike t000 and t001, t0 and t24 may be specimens that were fixed at those hours."""
    name, token = found[0]
    numbers = {token.number or 0 for _, token in found}
    padded = any(re.search(r"\D0\d", token.text) for _, token in found)
    long = len(numbers) >= _LONG_SERIES
    likely = padded or long or token.axis == "Z" or _has_company(name, token)
    return _Verdict.YES if likely and usual_step(list(numbers)) == 1 else _Verdict.ASK


def _of_channel_letters(found: _Found) -> _Verdict:
    """On its own, c1 may be a control, w1 a week, and C01 a well."""
    name, token = found[0]
    if re.fullmatch(r"C\d\d?", token.text):
        in_a_well = places_in([name.masked()])[0].well or re.search(r"[TZ]\d+C\d", name.text)
        return _Verdict.YES if in_a_well else _Verdict.ASK
    named = STAIN.search(token.text, 2)
    return _Verdict.YES if named or _has_company(name, token) else _Verdict.ASK


def _of_stains(found: _Found) -> _Verdict:
    words = {token.text for _, token in found}
    known = all(STAIN.fullmatch(word) for word in words)
    imaged = any(COUNTERSTAIN.fullmatch(word) for word in words) or _has_company(*found[0])
    return _Verdict.YES if known and imaged else _Verdict.ASK if known or imaged else _Verdict.NO


def _has_company(name: Name, token: Token) -> bool:
    """Whether the name also gives another axis, a site or a well, as an instrument's would."""
    other_axis = any(one.axis != token.axis and one.number is not None for one in name.tokens)
    rest = name.masked()
    return other_axis or bool(_SITE.search(rest) or places_in([rest])[0].well)


def _drop_wells(names: Sequence[Name]) -> None:
    """C03 is a well if a site follows it, or if other names have another row in its place."""
    forms = {_form(name.text) for name in names}

    def is_well(name: Name, token: Token) -> bool:
        before, after = name.text[: token.span[0]], name.text[token.span[0] + 1 :]
        letter = token.text[0]
        if letter not in "cC" or not after[0].isdecimal() or before[-1:].isalnum():
            return False
        rows = "ABDEFGH" if letter == "C" else "abdefgh"
        sited = letter == "C" and _SITE.match(name.text, token.span[1] + 1)
        return bool(sited) or any(_form(before + row + after) in forms for row in rows)

    for name in names:
        name.tokens = [one for one in name.tokens if one.axis != "C" or not is_well(name, one)]


def _form(text: str) -> str:
    return re.sub(r"\d+", "0", text)


def _add_other_stains(names: Sequence[Name]) -> None:
    """Any word that stands where another file's name has a known stain may be one too."""
    around = {
        name.without([token])
        for name in names
        for token in name.tokens
        if token.certainty == Certainty.STAIN
    }
    for name in names if around else ():
        spans = {token.span for token in name.tokens}
        words = (stain_token(word) for word in _WORD.finditer(name.text))
        name.tokens += [t for t in words if t.span not in spans and name.without([t]) in around]
