"""The image files of a folder, without the previews and other files that lie among them."""

import re
import unicodedata
from bisect import bisect_left
from filecmp import cmp
from pathlib import Path

from napari_egsis.io.access import reading
from napari_egsis.io.folders.grouping import Grouping, Skipped, group_files
from napari_egsis.io.folders.patterns import EACH_FILE
from napari_egsis.io.folders.tokens import MARKER, STAIN, FileName
from napari_egsis.io.formats import endings
from napari_egsis.io.formats.zarr_files import is_os_metadata

_STEP_FOLDER = re.compile(r"(?:timepoint|zstep)_\d+", re.I)
_AXIS_FOLDER = re.compile(
    rf"(?:{MARKER}|site|field|pos|position|xy|(?:well[ _-]?)?[a-p])[ _-]?\d+|{STAIN.pattern}", re.I
)
_DEPTH = 3
_THUMBNAIL = re.compile(r"\d_thumb(?:[0-9a-f-]{36})?$|_w\d[^_]*_thumb", re.I)
_CALIBRATION = re.compile(r"(?:DC|SC|BP)_.*(?:CAM|CH)\d+")
"""CellVoyager's dark frames, shading corrections and maps of bad pixels."""
_PREVIEW = re.compile(
    r"(?P<of>.*[_ .-]|)(?:thumb(?:nail)?|label|macro|overview|preview|overlay|merged?|composite)",
    re.I,
)
_COPY = re.compile(r"(.+?)(?: -)? (?:copy(?: \(?\d+\)?)?|\(\d+\))", re.I)
_Z_STEP = re.compile(r"(?P<above>.*/|)zstep_(?P<step>\d+)/[^/]*", re.I)


def plain_stem(path: Path) -> str:
    """A file's name without its ending, in NFC, since macOS stores accents decomposed."""
    return _plain(endings.stem_of(path))


def is_image(path: Path) -> bool:
    visible = not path.name.startswith(".")
    return (
        visible
        and endings.is_image_file(path)
        and path.is_dir() == (endings.ending_of(path) in endings.ZARR)
    )


def group_folder(
    folder: Path, pattern: str | None = None, *, along: str = "CTZ", ask: bool = True
) -> Grouping:
    """Group a folder's files into images. Only a few files' headers are read."""
    texts: dict[Path, str] = {}
    skipped: Skipped = {}
    depth = None if pattern in (None, EACH_FILE) else len(re.findall(r"[/\\]", pattern or ""))
    with reading(folder, "a folder"):
        _walk(folder, "", depth, texts, skipped)
    skipped |= _previews(texts, guess=pattern is None)
    skipped |= _copies(texts) if pattern != EACH_FILE else {}
    texts = {path: text for path, text in texts.items() if path not in skipped}
    tops = {text[: text.find("/") + 1] for text in texts.values()}
    if depth is None and len(tops) == 1:  # Drop a subfolder that all the files share.
        texts = {path: text.removeprefix(*tops) for path, text in texts.items()}
    whole = _files_grouped_by_metadata(texts) if pattern is None else set()
    found = group_files(folder, texts, pattern, whole, along=along, ask=ask)
    return Grouping(found.inputs, skipped | found.skipped)


def _walk(
    folder: Path, above: str, depth: int | None, texts: dict[Path, str], skipped: Skipped
) -> None:
    """Fill `texts` and `skipped`, down to `depth` or, without one, in instruments' subfolders."""
    folders, before = [], len(texts)
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name[0] == "." or is_os_metadata(path.name) or path.name.upper() == "__MACOSX":
            continue
        image = is_image(path)
        if image and endings.is_localizer(path):
            skipped[path] = "a scanner's localizer"
        elif image or endings.is_dicom_folder(path):
            texts[path] = above + plain_stem(path)
        elif name := endings.unread_format(path):
            skipped[path] = f"{name}, a format that is not read"
        elif path.is_dir():
            folders.append(path)
        else:
            skipped[path] = "not an image"
    usual = _STEP_FOLDER if len(texts) > before else _AXIS_FOLDER
    for path in folders:
        level = above.count("/")
        if level < depth if depth is not None else level < _DEPTH and usual.fullmatch(path.name):
            _walk(path, f"{above}{_plain(path.name)}/", depth, texts, skipped)
        else:
            skipped[path] = "a folder"


def _previews(texts: dict[Path, str], *, guess: bool) -> Skipped:
    """Find thumbnails and, with `guess`, calibrations, projections and slides' labels too."""
    found = {path: "a thumbnail" for path, text in texts.items() if _THUMBNAIL.search(text)}
    if not guess:
        return found
    found |= {path: "a calibration" for path, text in texts.items() if _CALIBRATION.fullmatch(text)}
    named = {path: match for path, text in texts.items() if (match := _PREVIEW.fullmatch(text))}
    others = sorted(f"{text}_" for path, text in texts.items() if path not in named)
    for path, match in named.items():
        start = re.sub(r".$", "_", match["of"])
        for prefix in (start, match["of"]):
            place = bisect_left(others, prefix)
            if any(other.startswith(prefix) for other in others[place : place + 1]):
                found.setdefault(path, "a label, overview or overlay picture")
    steps = (_Z_STEP.fullmatch(text) for text in texts.values())
    stacked = {match["above"] for match in steps if match and int(match["step"])}
    for path, text in texts.items() if stacked else ():
        if re.sub(r"(?i)(zstep_0/)?[^/]*$", "", text, count=1) in stacked:
            found.setdefault(path, "a projection of the planes in the ZStep folders")
    return found


def _copies(texts: dict[Path, str]) -> Skipped:
    """Find a file manager's copies of a channel, frame or plane, which are not new images."""
    paths, found = {text: path for path, text in texts.items()}, {}
    for path, text in texts.items():
        first = paths.get(match[1]) if (match := _COPY.fullmatch(text)) else None
        if first and FileName.guessed(texts[first]).tokens and cmp(first, path, shallow=False):
            found[path] = "an exact copy of another file"
    return found


def _files_grouped_by_metadata(texts: dict[Path, str]) -> set[Path]:
    """Find the files whose metadata lists their image's other files. Their names are ignored.

    Of the files whose names differ only in their numbers, only one is opened.
    """
    forms: dict[str, list[Path]] = {}
    for path, text in texts.items():
        form = re.sub(r"[0-9A-Fa-f-]{36}$|[A-Z]?\d+", "0", text) + endings.ending_of(path)
        forms.setdefault(form, []).append(path)
    sets = (paths for paths in forms.values() if paths[1:] and endings.stored_files(paths[0])[1:])
    return {path for paths in sets for path in paths}


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())
