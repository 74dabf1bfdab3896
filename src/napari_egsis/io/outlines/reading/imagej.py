"""Read ImageJ's ROIs, from one .roi file or from a ZIP of the ROI Manager."""

import json
import re
import struct
import zipfile
from contextlib import suppress
from math import comb
from pathlib import Path, PurePosixPath

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.outlines.imagej import CLOSE, MOVE
from napari_egsis.io.outlines.reading.areas import Area, Polygon, RoundedBox, points_from
from napari_egsis.io.outlines.reading.drawing import Category, Drawing, Shape, id_from

_MAX_BYTES = 2**30
"""The steps of a path, as Java numbers them. Those between are curves of their own degree."""
_CURVE_POINTS = 32
_TEXTS = struct.Struct(">16x2i16x2i16x")
"""A ROI's second header, with the start and the length of its name and of its properties."""
_SLICE_IN_NAME = re.compile(r"(\d{4,6})-\d{4,6}-\d{4,6}(?:-\d+)?")
"""On a stack, the ROI Manager names a ROI by its slice, y and x, and goes to that slice."""


def read_rois(path: Path) -> Drawing:
    """A ROI's class is its property "class", or else its group, whose name no file holds."""
    drawing = Drawing(path)
    for name, encoded in _members(path):
        roi = ImagejRoi.frombytes(encoded)
        _check_whole(encoded)
        properties = dict(re.findall(r"^(\w+): (.*)$", roi.props, re.MULTILINE))
        kind = _unescaped(properties.get("class", "")) or f"group {roi.group}" * bool(roi.group)
        number = id_from(int(text)) if (text := properties.get("id", "")).isdecimal() else 0
        area = _area(roi)
        if area and kind:
            drawing.categories.setdefault(kind, Category(roi.group))
        drawing.add(Shape([area] if area else [], kind, number, _plane(roi, name)))
    return drawing


def _members(path: Path) -> list[tuple[str, bytes]]:
    """Each ROI's name and bytes. roifile would also try a ZIP's folders and hidden files."""
    if path.suffix.lower() == ".roi":
        return [(path.stem, path.read_bytes())]
    with zipfile.ZipFile(path) as archive:
        names = {member: PurePosixPath(member.filename) for member in archive.infolist()}
        rois = [m for m, n in names.items() if n.suffix.lower() == ".roi" and n.name[:2] != "._"]
        if names and not rois:
            raise InputError(
                "It holds no ImageJ ROIs. If it holds COCO or GeoJSON files, unpack it and "
                "choose those."
            )
        if sum(member.file_size for member in rois) > _MAX_BYTES:
            raise ValueError(f"it claims to hold more than {_MAX_BYTES:,} bytes")
        return [(names[member].stem, archive.read(member)) for member in rois]


def _check_whole(encoded: bytes) -> None:
    """roifile reads a ROI that is cut off, without the class and position at its end."""
    if header := int.from_bytes(encoded[60:64]):
        fields = encoded[header : header + _TEXTS.size].ljust(_TEXTS.size, b"\0")
        name, letters, properties, characters = _TEXTS.unpack(fields)
        ends = header + _TEXTS.size, name + 2 * letters, properties + 2 * characters
        if max(ends) > len(encoded):
            raise ValueError("a ROI is cut off")


def _unescaped(text: str) -> str:
    """This plugin escapes a class's name, and ImageJ saves it again without the escapes."""
    with suppress(ValueError):
        return json.loads(f'"{text}"')
    return text


def _plane(roi: ImagejRoi, name: str) -> tuple[int, int] | int | None:
    if roi.z_position > 0 or roi.t_position > 0:
        return max(roi.t_position - 1, 0), max(roi.z_position - 1, 0)
    named = _SLICE_IN_NAME.fullmatch(name)
    position = roi.position or (int(named[1]) if named else 0)
    return position - 1 if position > 0 else None


def _area(roi: ImagejRoi) -> Area | None:
    """ImageJ measures a rectangle or an oval within whole pixels, also if it has fractions."""
    bounds = roi.left, roi.top, roi.right, roi.bottom
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return None
    if roi.multi_coordinates is not None:
        return Polygon.of(_rings(roi.multi_coordinates.tolist()))
    if roi.roitype == ROI_TYPE.RECT:
        return RoundedBox(bounds, roi.rounded_rect_arc_size)
    if roi.roitype == ROI_TYPE.OVAL:
        return RoundedBox(bounds)
    closed = roi.roitype in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
    if not closed or roi.n_coordinates < 3:
        return None
    points = points_from(roi.coordinates())
    return Polygon.of([_spline(points) if roi.options & ROI_OPTIONS.SPLINE_FIT else points])


def _rings(path: list[float]) -> list[list[list[float]]]:
    """The rings of a composite ROI. roifile refuses the curves that a joined oval may leave."""
    rings: list[list[list[float]]] = []
    at = 0
    while at < len(path):
        if (step := int(path[at])) not in range(CLOSE + 1) or (step != MOVE and not rings):
            raise ValueError("the path of a composite ROI is not valid")
        count = 0 if step == CLOSE else max(step, 1)
        points = [path[at + 1 + 2 * n : at + 3 + 2 * n] for n in range(count)]
        if step == MOVE:
            rings.append([])
        rings[-1] += _bezier([rings[-1][-1], *points]) if count > 1 else points
        at += 1 + 2 * count
    return rings


def _bezier(controls: list[list[float]]) -> list[list[float]]:
    degree, t = len(controls) - 1, np.linspace(0, 1, _CURVE_POINTS)
    weights = [comb(degree, n) * t**n * (1 - t) ** (degree - n) for n in range(degree + 1)]
    return (np.transpose(weights) @ controls).tolist()


def _spline(points: Array) -> Array:
    """ImageJ's Fit Spline: a closed cubic, whose knots lie the root of their distance apart."""
    from scipy.interpolate import CubicSpline  # It is slow to load.

    closed = np.concatenate([points, points[:1]])
    steps = np.sqrt(np.hypot(*np.diff(closed, axis=0).T)).clip(0.001)
    knots = np.append(0, steps.cumsum())
    curve = CubicSpline(knots, closed, bc_type="periodic")
    return curve(np.linspace(0, knots[-1], _CURVE_POINTS * len(points)))
