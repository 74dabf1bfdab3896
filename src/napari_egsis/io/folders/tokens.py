"""The parts of a file's name that may tell its channel, its frame or its plane."""

import re
from calendar import timegm
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from time import strptime
from typing import NamedTuple, Self

AXIS_WORDS = {"C": "channel", "T": "frame", "Z": "plane"}
_NUCLEAR = r"dapi|hoechst(?:33342|33258)?|hoe|draq5|dna|h2b|nuclei|nucleus|nuclear|nuc"
_TRANSMITTED = r"bright[ _-]?field|phase[ _-]?contrast|phase|trans|dic|bf"
_STAINS = (
    rf"{_NUCLEAR}|{_TRANSMITTED}|e?[gycbr]fp|fitc|tritc|mcherry|tdtomato|dsred|texas[ _-]?red"
    r"|txred|cy[2357]|(?:alexa|af)[ _-]?\d{3}|phalloidin|actin|tubulin|mito|g?h2ax|ph3|ki67|edu"
    r"|brdu|membrane|cytoplasm|cyto|red|green|blue|(?<!\d)(?:405|488|555|561|568|594|640|647)"
    r"(?: ?nm)?(?!\d)"
)
STAIN = re.compile(_STAINS, re.I)
COUNTERSTAIN = re.compile(f"{_NUCLEAR}|{_TRANSMITTED}", re.I)
"""Stains that show every cell. Unlike "GFP", their names are unlikely to name a treatment."""
_MARKERS = {
    "C": ("channel|chan|ch|wavelength|wave", "[cw]"),
    "T": ("timepoint|time|frame", "tp?"),
    "Z": ("zstep|zplane", "z"),
}
"""The words that mark each axis, and its letters, which can mean other things too."""
_NEXT = r"(?!\.\d)(?=$|[^a-z0-9]|(?:xy|ch|[cfmpstwz])\d)"
_NUMBERED = {
    axis: re.compile(
        rf"(?<![a-z])(?:(?P<word>{words})[ _-]?|(?P<letter>{letters}))(?P<number>\d+){_NEXT}", re.I
    )
    for axis, (words, letters) in _MARKERS.items()
}
MARKER = "|".join(part for pair in _MARKERS.values() for part in pair)
_GUID = r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_ROW = r"(?P<row>A[A-F]|[A-Z])"
_WELL = rf"{_ROW}(?P<column>\d\d?)"
_INSTRUMENTS = {
    "ImageXpress": rf"(?<![^_/]){_WELL}(?:_s(?P<site>\d+))?(?:_(?P<C>w\d))?(?P<ignore>_?{_GUID})$",
    "ImageXpress, exported": rf"(?<![^_/]){_WELL}_s(?P<site>\d+)_(?P<C>w\d+)$",
    "Opera": r"r(?P<row>\d\d)c(?P<column>\d\d)f(?P<site>\d+)(?P<Z>p\d+)-(?P<C>ch\d+)"
    r"(?P<T>(?:sk|t)\d+)?(?P<ignore>fk1fl1$)?",
    "CellVoyager": rf"{_WELL}_(?P<T>T\d{{4}})F(?P<site>\d{{3}})(?P<ignore>L\d\dA\d\d)"
    r"(?P<Z>Z\d+)(?P<C>C\d+)$",
    "CQ1": r"W\d{4}F(?P<site>\d{4})(?P<T>T\d{4})(?P<Z>Z\d{3})(?P<C>C\d)$",
    "Cellomics and EVOS": rf"(?:_(?P<T>p\d\d+)_\d_)?{_WELL}f(?P<site>\d+)(?P<C>d\d)$",
    "IN Cell": rf"{_ROW} - (?P<column>\d\d?)\((?:fld (?P<site>\d+))? ?(?P<C>wv .+?)?"
    r"(?: ?(?P<Z>z \d+))?(?:-? ?(?P<T>time \d+)(?P<ignore> - \d+ ms)?)?\)$",
    "scanR": rf"{_WELL}--W\d+--P(?P<site>\d+)--(?P<Z>Z\d+)--(?P<T>T\d+)--(?P<C>.+)$",
    "Cytation": rf"(?<![^/]){_WELL}_-?\d+_(?P<ignore>\d)_(?P<site>\d+)(?P<Z>Z\d+)?_(?P<C>[^_]+)"
    r"_(?P<T>\d{3})$",
    "Incucyte": rf"_{_WELL}_(?P<site>\d+)_(?P<T>(?P<days>\d+)d(?P<hours>\d\d)h(?P<minutes>\d\d)m)$",
    "Incucyte with dates": rf"_{_WELL}_(?P<site>\d+)_(?P<T>(?P<date>\d{{4}}y\d\dm\d\dd)_"
    r"(?P<hours>\d\d)h(?P<minutes>\d\d)m)$",
    "Micro-Manager 1": r"img_(?P<T>\d{9})_(?P<C>.*)_(?P<Z>\d{3})$",
    "MetaMorph": r"_(?P<C>w\d(?:[A-Za-z]{2}|[3-7]\d\d)[^_]*?)"
    r"(?:_s(?P<site>\d+))?(?:_(?P<T>t\d+))?$",
    "Row and column apart": rf"-\d+-{_ROW}-(?P<column>\d\d)-(?P<site>\d\d)$",
}
_CONVENTIONS = [re.compile(pattern) for pattern in _INSTRUMENTS.values()]
SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_CHANNEL = re.compile(
    r"wv (?P<filter>.*)|(?:channel|chan|ch|wavelength|wave|[cd])?[ _-]?(?P<number>\d+)"
    r"(?:[ _-](?P<stain>.+))?|w(?P<wave>\d\d$|\d)[ _-]?(?P<name>.*)",
    re.I,
)


class Certainty(IntEnum):
    """How clearly a name says what a token means."""

    STAIN = 0
    LETTER = 1
    WORD = 2
    STATED = 3
    """An instrument's naming convention or the user's pattern gives the meaning."""


class Token(NamedTuple):
    axis: str
    """C, T or Z."""
    span: tuple[int, int]
    text: str
    certainty: Certainty
    marker: str = ""
    """The text before the number, in lower case, such as "ch" in "ch02"."""
    number: float | None = None
    timed: bool = False
    """Whether the number is a time in seconds."""

    @classmethod
    def stain(cls, match: re.Match[str]) -> Self:
        return cls("C", match.span(), match[0], Certainty.STAIN, "stain")

    @property
    def family(self) -> tuple[str, str]:
        """The key of the tokens in a folder that are judged together."""
        return self.axis, self.marker

    @property
    def value(self) -> float | str:
        return self.text.lower() if self.number is None else self.number


@dataclass
class FileName:
    """A file's path within its folder, without the ending, and the tokens found in it."""

    text: str
    tokens: list[Token] = field(default_factory=list)
    ignored: list[tuple[int, int]] = field(default_factory=list)
    """Spans that differ between the files of one image, and mean nothing."""
    fields: dict[str, str] = field(default_factory=dict)
    """The named groups that matched, such as `well`, `row`, `column` and `site`."""

    @classmethod
    def guessed(cls, text: str) -> Self:
        """Parse a name by the first instrument's convention that fits, then by common words."""
        match = next(filter(None, (one.search(text) for one in _CONVENTIONS)), None)
        name = cls.matched(match) if match else cls(text)
        rest = name.masked()
        for axis in _NUMBERED.keys() - {token.axis for token in name.tokens}:
            name.tokens += [_numbered(axis, found) for found in _NUMBERED[axis].finditer(rest)]
        if "C" not in name.fields:
            name.tokens += map(Token.stain, STAIN.finditer(name.masked()))
        return name

    @classmethod
    def matched(cls, match: re.Match[str]) -> Self:
        """Parse a name from its match with a convention or with the user's pattern."""
        found = {key: value for key, value in match.groupdict().items() if value}
        seconds = [float(found[unit]) * size for unit, size in SECONDS.items() if unit in found]
        with suppress(KeyError, ValueError):
            seconds.append(timegm(strptime(found["date"], "%Yy%mm%dd")))
        tokens = [_stated(axis, match, seconds) for axis in "CTZ" if axis in found]
        ignored = [match.span(key) for key in found if key.startswith("ignore")]
        return cls(match.string, tokens, ignored, found)

    @property
    def title(self) -> str:
        """The name without its tokens, and without the separators beside them."""
        text = "".join(piece.rstrip("_ -./") for piece in self.without(self.tokens))
        return text.strip("_ -./").replace("/", "_")

    def masked(self) -> str:
        """The name with spaces in place of its tokens and its ignored spans."""
        letters = list(self.text)
        for start, stop in (*self.ignored, *(token.span for token in self.tokens)):
            letters[start:stop] = " " * (stop - start)
        return "".join(letters)

    def without(self, tokens: list[Token]) -> tuple[str, ...]:
        """The pieces of text that are left around these tokens and the ignored spans."""
        spans = sorted([*self.ignored, *(token.span for token in tokens)])
        ends = [0, *(end for span in spans for end in span), len(self.text)]
        return tuple(self.text[a:b] for a, b in zip(ends[::2], ends[1::2], strict=True))


def channel_name(token: Token) -> str:
    """The name that a token gives its channel: "DAPI" for "w1DAPI", and "ch2" for "ch 2"."""
    if not (match := _CHANNEL.fullmatch(token.text)):
        return token.text
    named = match["filter"] or match["stain"] or match["name"]
    return named or re.sub(r"[ _-]", "", token.text)


def _numbered(axis: str, match: re.Match[str]) -> Token:
    certainty = Certainty.WORD if match["word"] else Certainty.LETTER
    marker = (match["word"] or match["letter"]).lower()
    return Token(axis, match.span(), match[0], certainty, marker, int(match["number"]))


def _stated(axis: str, match: re.Match[str], seconds: list[float]) -> Token:
    token = Token(axis, match.span(axis), match[axis], Certainty.STATED)
    if axis == "C":
        channel = _CHANNEL.fullmatch(token.text)
        digits = channel and (channel["number"] or channel["wave"])
        return token._replace(number=int(digits) if digits else None)
    if axis == "T" and seconds:
        return token._replace(number=sum(seconds), timed=True)
    return token._replace(number=int(re.sub(r"\D", "", token.text)))
