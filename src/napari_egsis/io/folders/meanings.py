"""Decide, from all the names in a folder, which tokens really are channels, frames or planes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise, permutations
from statistics import median_low

from napari_egsis.io.folders.tokens import COUNTERSTAIN, STAIN, Certainty, FileName, Token
from napari_egsis.io.folders.wells import places_in

_FEW_CHANNELS, _MAX_CHANNELS, _LONG_SERIES = 8, 64, 10
_WORD = re.compile(r"[^\W_]+")
_LETTERS_AND_NUMBER = re.compile(r"([A-Za-z]+-?)\d+")
_SITE = re.compile(r"(?<![a-z])(?:s|f|site|fld|field|pos|xy)[ _-]?\d", re.I)
_Found = list[tuple[FileName, Token]]


class _Verdict(Enum):
    YES = auto()
    NO = auto()
    ASK = auto()


def resolve_tokens(names: Sequence[FileName]) -> list[tuple[FileName, Token]]:
    """Leave each name at most one token per axis, and return the tokens that are ambiguous.

    A token counts if the user or an instrument stated it, or if two files differ in it alone.
    """
    _drop_specimen_numbers(names)
    _join_numbers_with_stains(names)
    _add_other_stains(names)
    families: dict[tuple[str, str], _Found] = defaultdict(list)
    texts: dict[tuple[object, ...], set[str]] = defaultdict(set)
    for name in names:
        for token in name.tokens:
            families[token.family].append((name, token))
            texts[token.family, name.without([token])].add(token.text.lower())

    def varies(name: FileName, token: Token) -> bool:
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
        sure = {token: verdicts[token.family] == _Verdict.YES for token in kept}
        kept.sort(key=lambda token: (varies(name, token), sure[token], token.certainty, token.span))
        name.tokens = list({token.axis: token for token in kept}.values())
    return [
        (name, token)
        for name in names
        for token in name.tokens
        if verdicts[token.family] == _Verdict.ASK and varies(name, token)
    ]


def usual_step(numbers: Sequence[float]) -> float:
    steps = [after - before for before, after in pairwise(sorted(set(numbers)))]
    return median_low(steps) if steps else 1


def _verdict(found: _Found) -> _Verdict:
    if not found:
        return _Verdict.NO
    token = found[0][1]
    if token.marker in ("time", "timepoint") and usual_step([t.number or 0 for _, t in found]) > 1:
        return _Verdict.ASK
    if token.certainty >= Certainty.WORD:
        return _Verdict.YES
    if token.axis != "C":
        return _of_series(found)
    words = {token.text.lower() for _, token in found}
    if len(words) > _FEW_CHANNELS:  # Only a multiplexed experiment has so many.
        likely = any(map(COUNTERSTAIN.fullmatch, words)) or _has_context(*found[0])
        return _Verdict.ASK if likely and len(words) <= _MAX_CHANNELS else _Verdict.NO
    return _of_stains(found) if token.certainty == Certainty.STAIN else _of_channel_letters(found)


def _of_series(found: _Found) -> _Verdict:
    """Judge frame or plane numbers. t0 and t24 may be samples' hours, and T01 a tumour."""
    name, token = found[0]
    numbers = sorted({token.number or 0 for _, token in found})
    padded = any(re.search(r"\D0\d", token.text) for _, token in found)
    small = token.text.islower() and (token.axis == "Z" or padded)
    counted = len(numbers) >= _LONG_SERIES or (numbers[0] == 0 and (padded or len(numbers) > 2))
    likely = small or counted or _has_context(name, token)
    return _Verdict.YES if likely and usual_step(numbers) == 1 else _Verdict.ASK


def _of_channel_letters(found: _Found) -> _Verdict:
    """Judge tokens such as c1, w1 and C01, which may also be a control, a week and a well."""
    name, token = found[0]
    if re.fullmatch(r"C\d\d?", token.text):
        in_a_well = places_in([name.masked()])[0].well or re.search(r"[TZ]\d+C\d", name.text)
        return _Verdict.YES if in_a_well else _Verdict.ASK
    named = STAIN.search(token.text, 2)
    return _Verdict.YES if named or _has_context(name, token) else _Verdict.ASK


def _of_stains(found: _Found) -> _Verdict:
    words = {token.text for _, token in found}
    known = all(STAIN.fullmatch(word) for word in words)
    imaged = any(COUNTERSTAIN.fullmatch(word) for word in words) or _has_context(*found[0])
    return _Verdict.YES if known and imaged else _Verdict.ASK if known or imaged else _Verdict.NO


def _has_context(name: FileName, token: Token) -> bool:
    """Whether the name also gives another axis, a site or a well, as an instrument's would."""
    other_axis = any(one.axis != token.axis and one.number is not None for one in name.tokens)
    rest = name.masked()
    return other_axis or bool(_SITE.search(rest) or places_in([rest])[0].well)


def _drop_specimen_numbers(names: Sequence[FileName]) -> None:
    """Drop tokens that number wells or samples: C03 before a site or with B03, T01 with N01."""

    def place(text: str, span: tuple[int, int]) -> tuple[str, str]:
        return _form(text[: span[0]]), _form(text[span[1] :])

    letters = defaultdict(set)
    for name in names:
        for match in _LETTERS_AND_NUMBER.finditer(name.text):
            letters[place(name.text, match.span())].add(match[1].lower())

    def is_specimen(name: FileName, token: Token) -> bool:
        sited = token.text[0] == "C" and _SITE.match(name.text, token.span[1] + 1)
        return bool(sited) or len(letters[place(name.text, token.span)]) > 1

    for name in names:
        name.tokens = [
            one
            for one in name.tokens
            if one.certainty != Certainty.LETTER or not is_specimen(name, one)
        ]


def _join_numbers_with_stains(names: Sequence[FileName]) -> None:
    """Make one token of a number and a stain that always go together, as in ch1_DAPI."""
    pairs = [
        (name, number, stain)
        for name in names
        for number, stain in permutations(name.tokens, 2)
        if number.axis == "C" and number.number is not None and stain.certainty == Certainty.STAIN
        if stain.span[0] == number.span[1] + 1
    ]
    seen = {(number.number, stain.text.lower()) for _, number, stain in pairs}
    if not 1 < len(seen) == len({number for number, _ in seen}) == len({s for _, s in seen}):
        return
    for name, number, stain in pairs:
        span = number.span[0], stain.span[1]
        joined = number._replace(span=span, text=name.text[slice(*span)])
        name.tokens = [joined, *(one for one in name.tokens if one not in (number, stain))]


def _form(text: str) -> str:
    return re.sub(r"\d+", "0", text)


def _add_other_stains(names: Sequence[FileName]) -> None:
    """Add a stain token for any word that stands where another name has a known stain."""
    around = {
        name.without([token])
        for name in names
        for token in name.tokens
        if token.certainty == Certainty.STAIN
    }
    for name in names if around else ():
        spans = {token.span for token in name.tokens}
        words = map(Token.stain, _WORD.finditer(name.text))
        name.tokens += [t for t in words if t.span not in spans and name.without([t]) in around]
