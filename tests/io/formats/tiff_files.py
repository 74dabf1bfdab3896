"""Write small TIFFs in the instruments' dialects, for tifffile to parse."""

import json
import math
import struct

import numpy as np
import pytest
import tifffile

from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.image import SeveralSeriesError

_SHORT, _LONG, _RATIONAL = 3, 4, 5
_HEADER = 8
"""Where the bytes lie that `write_pages` puts before the first page."""


def numbered(*shape, dtype=np.uint16):
    return np.arange(1, math.prod(shape) + 1).reshape(shape).astype(dtype)


def titles_of(path):
    with pytest.raises(SeveralSeriesError) as caught:
        open_source(path, "\0")
    return list(caught.value.titles)


def times_of(source):
    time = source.geometry["T"].in_unit("second")
    return [time.position(frame) for frame in range(source.length("T"))]


def write_described(path, *pages, bigtiff=False, **shared):
    """Each page has pixels and options, and none of tifffile's own metadata."""
    with tifffile.TiffWriter(path, bigtiff=bigtiff, ome=False) as tiff:
        for pixels, options in pages:
            tiff.write(pixels, **{"metadata": None} | shared | options)
    return path


def text_tag(code, text):
    return code, "s", 0, text, False


def bytes_tag(code, data):
    return code, "B", len(data), data, False


def write_pages(path, pages, header=b""):
    """Each page has 16-bit pixels as samples, Y and X, and tags as a type, a count and bytes.

    Gives the offsets of each page's tags and of its pixels.
    """
    content, link, offsets = bytearray(b"II*\0\0\0\0\0" + header), 4, []

    def append(data):
        content.extend(bytes(len(content) % 2) + data)
        return len(content) - len(data)

    def numbers(kind, *values):
        return kind, len(values), np.array(values, "<u2" if kind == _SHORT else "<u4").tobytes()

    for pixels, own in pages:
        samples, height, width = pixels.shape
        start, size = append(pixels.astype("<u2").tobytes()), 2 * height * width
        tags = {
            256: numbers(_LONG, width),
            257: numbers(_LONG, height),
            258: numbers(_SHORT, *[16] * samples),
            262: numbers(_SHORT, 2 if samples == 3 else 1),
            273: numbers(_LONG, *range(start, start + samples * size, size)),
            277: numbers(_SHORT, samples),
            279: numbers(_LONG, *[size] * samples),
            284: numbers(_SHORT, 2 if samples > 1 else 1),
        } | own
        entries = b"".join(
            struct.pack("<HHI", code, kind, count)
            + (struct.pack("<I", append(data)) if len(data) > 4 else data.ljust(4, b"\0"))
            for code, (kind, count, data) in sorted(tags.items())
        )
        at = append(struct.pack("<H", len(tags)) + entries + bytes(4))
        struct.pack_into("<I", content, link, at)
        link = len(content) - 4
        offsets.append((at, start))
    path.write_bytes(content)
    return offsets


def _text(words):
    return 2, len(words.encode()) + 1, words.encode() + b"\0"


def write_mmstack(path, planes, summary, ome=None):
    """`planes` has the pixels and the metadata for each channel, slice, frame and position."""
    summary = json.dumps({"MicroManagerVersion": "2.0.1", "Frames": 1} | summary).encode()
    per_centimetre = _RATIONAL, 1, struct.pack("<II", 15385, 1)
    shared = {282: per_centimetre, 283: per_centimetre, 296: (_SHORT, 1, b"\3\0")}
    shared[270] = _text(ome or "ImageJ=1.53c\nunit=um\n")
    pages = [
        (pixels[None], shared | {51123: _text(json.dumps(meta))})
        for pixels, meta in planes.values()
    ]
    offsets = write_pages(path, pages, struct.pack("<24xII", 2355492, len(summary)) + summary)
    content = bytearray(path.read_bytes())
    struct.pack_into("<6I", content, _HEADER, 54773648, len(content), 483765892, 0, 99384722, 0)
    index = [(*at, offset) for at, (offset, _) in zip(planes, offsets, strict=True)]
    path.write_bytes(content + struct.pack("<II", 3453623, len(index)) + np.uint32(index).tobytes())
    return path


def write_ndtiff(path, planes):
    """Each plane has its axes, pixels and metadata."""
    texts = [json.dumps(meta) for *_, meta in planes]
    pages = [(one[1][None], {51123: _text(t)}) for one, t in zip(planes, texts, strict=True)]
    offsets = write_pages(path, pages, struct.pack("<5I", 483729, 3, 3, 2355492, 2) + b"{}")
    content, index = path.read_bytes(), b""
    for (axes, pixels, _), text, (_, start) in zip(planes, texts, offsets, strict=True):
        for words in (json.dumps(axes), path.name):
            index += struct.pack("<I", len(words)) + words.encode()
        at = content.index(text.encode(), start)
        index += struct.pack("<8I", start, *pixels.shape[::-1], 1, 0, at, len(text), 0)
    path.with_name("NDTiff.index").write_bytes(index)
    return path


def write_lsm(path, pixels, axes, stamps=(), names=(), **fields):
    """`axes` end with C, Y and X, or with C, Z and X for a section."""
    header = struct.pack(f"<ii{len(stamps)}d", 8 + 8 * len(stamps), len(stamps), *stamps)
    listed = b"".join(struct.pack("<I", len(name) + 1) + name.encode() + b"\0" for name in names)
    info = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    fields |= {"OffsetTimeStamps": _HEADER, "OffsetChannelColors": _HEADER + len(header)}
    start = 24 + 4 * len(names)
    colors = struct.pack("<6I", start + len(listed), len(names), len(names), 24, start, 0)
    lengths = dict.fromkeys("TZCYX", 1) | dict(zip(axes, pixels.shape, strict=True))
    fields |= {tifffile.TIFF.CZ_LSMINFO_DIMENSIONS[name]: n for name, n in lengths.items()}
    fields |= {"MagicNumber": 67127628, "StructureSize": info.nbytes}
    for name, value in ({"ScanType": 6 if "Y" in axes else 1} | fields).items():
        info[name] = value
    pages = []
    for plane in pixels.reshape(-1, *pixels.shape[-3:]):
        pages.append((plane, {} if pages else {34412: (1, info.nbytes, info.tobytes())}))
        pages.append((plane[:1, :2, :2], {254: (_LONG, 1, b"\1\0\0\0")}))
    write_pages(path, pages, header + colors.ljust(start, b"\0") + listed)
    return path


def write_stk(path, pixels, milliseconds, step=0, wavelengths=None, unit=b"um", pages=1):
    """With pixels of 0.25 units. All planes follow the first, which alone has tags."""
    count = len(pixels)
    header = struct.pack("<III", 1, 4, len(unit) + 1) + unit + b"\0"
    settings = struct.pack("<8I", 3, 1, 4, _HEADER, 5, _HEADER, 6, _HEADER + 8)
    days, within = np.divmod(milliseconds, 86_400_000)
    rows = [(10 * step, 10, 2459000 + d, t, 2459000, 0) for d, t in zip(days, within, strict=True)]
    waves = [(wave, 1) for wave in wavelengths or [0] * count]
    tags = {
        257: (_LONG, 1, struct.pack("<I", pixels.shape[1])),
        279: (_LONG, 1, struct.pack("<I", pixels[0].nbytes)),
        33628: (_LONG, 4, settings),
        33629: (_RATIONAL, count, np.uint32(rows).tobytes()),
        33630: (_RATIONAL, count, np.uint32(waves).tobytes()),
    }
    write_pages(path, [(np.concatenate(pixels)[None], tags)] * pages, header)
    return path


def write_metaseries(path, pixels, planes, state="on"):
    """With pixels of 0.5 µm. Each of `planes` has further properties."""
    shared = {"state": state, "x": 0.5, "y": 0.5, "units": "um"}
    shared = {f"spatial-calibration-{key}": value for key, value in shared.items()}
    pages = []
    for plane, own in zip(pixels, planes, strict=True):
        props = (f'<prop id="{k}" type="string" value="{v}"/>' for k, v in (shared | own).items())
        text = f"<MetaData><PlaneInfo>{''.join(props)}</PlaneInfo></MetaData>"
        pages.append((plane, {"description": text}))
    return write_described(path, *pages, software="MetaSeries")
