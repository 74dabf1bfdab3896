"""Put the planes of a series in their order, by position and time, and find their geometry."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.formats.dicom.headers import DicomPlane
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.units import rounded

Stack = list[list[DicomPlane]]
"""For each position, its planes in the order of time."""
_TO_WORLD = np.array([[0, 0, 1], [0, -1, 0], [-1, 0, 0]])
"""DICOM's x and y run against NIfTI's, and a `Geometry` lists NIfTI's as z, y, x."""
_UNIT = "millimeter"
_SAME_PLACE, _ROUNDING, _TILT = 1e-4, 0.1, 0.01
"""Tolerances: for equal positions and for rounded ones in millimetres, and for tilt in radians."""
_RESAMPLE = "convert it to NIfTI with dcm2niix or 3D Slicer, which can resample it"


def stacked(planes: Sequence[DicomPlane]) -> tuple[Stack, Geometry]:
    """Sort planes into a stack, and return it with its geometry along T, Z, Y and X."""
    first = planes[0]
    places = np.array([_place(plane) for plane in planes])
    order = np.argsort(places, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(places[order]) > _SAME_PLACE) + 1)
    stack = [sorted((planes[i] for i in group), key=_time_order) for group in groups]
    places = places[[group[0] for group in groups]]
    _check_counts(stack)
    _check_even(stack, places)
    step = first.thickness
    if len(stack) > 1 and first.position:
        step = rounded(float(places[-1] - places[0]) / (len(stack) - 1))
    rows, columns = first.spacing or (None, None)
    depth = Axis("Z", stated=bool(first.position) or len(stack) == 1)
    space = zip((depth, Axis("Y"), Axis("X")), (columns and step, rows, columns), strict=True)
    geometry = Geometry((_time(stack[0]), *(axis.sized(size, _UNIT) for axis, size in space)))
    if first.orientation and first.spacing:
        return stack, _placed(geometry, stack)
    return stack, replace(geometry, nifti=(0, 0))  # NIfTI labels then get no transform.


def _directions(plane: DicomPlane) -> Array:
    """The unit vectors of Z, Y and X in the patient's coordinates, as rows."""
    along, down = np.reshape(plane.orientation, (2, 3))
    directions = np.array([np.cross(along, down), down, along])
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _place(plane: DicomPlane) -> float:
    """A plane's position along the stack. The frames of a cine loop without one are all at 0."""
    if plane.orientation:
        return float(_directions(plane)[0] @ plane.position)
    return plane.position[0] if plane.position else 0.0 if plane.is_cine else plane.number


def _time_order(plane: DicomPlane) -> tuple[float, ...]:
    return (*plane.time_index, plane.seconds or 0.0, plane.number)


def _check_counts(stack: Stack) -> None:
    fewest, most = min(stack, key=len), max(stack, key=len)
    if len(fewest) < len(most):
        raise InputError(
            f"Its series has {len(most)} images at the position of {most[0].path.name}, and only "
            f"{len(fewest)} at that of {fewest[0].path.name}. Add the missing files or, if it "
            "holds several scans, move each to a folder of its own."
        )


def _check_even(stack: Stack, places: Array) -> None:
    """Refuse unevenly spaced slices, allowing for the rounding of positions by scanners."""
    if len(places) < 3:
        return
    gaps = np.diff(places)
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    off = np.abs(places - np.linspace(places[0], places[-1], len(places))).max()
    if off <= np.clip(_ROUNDING, usual / 100, usual / 5):
        return
    worst = int(np.abs(gaps - usual).argmax())
    names = " and ".join(dict.fromkeys(planes[0].path.name for planes in stack[worst : worst + 2]))
    unit = " mm" if stack[0][0].position else " in number"
    raise InputError(
        f"Its series has missing or unevenly spaced slices: most are {usual:.4g}{unit} apart, but "
        f"those in {names} are {gaps[worst]:.4g}{unit} apart. Add the missing files, or "
        f"{_RESAMPLE}."
    )


def _time(planes: Sequence[DicomPlane]) -> Axis:
    """The T axis. Planes that share a time, as in a diffusion scan, are only assumed frames."""
    seconds = [plane.seconds for plane in planes if plane.seconds is not None]
    if len(seconds) < max(len(planes), 2) or np.diff(seconds).min() <= 0:
        return Axis("T", stated=bool(planes[0].time_index))
    return Axis("T").at(seconds, "second")


def _placed(geometry: Geometry, stack: Stack) -> Geometry:
    first = stack[0][0]
    directions = _directions(first)
    moves = np.array([plane.position for planes in stack for plane in planes]) - first.position
    along, *across = directions @ moves.T
    if np.hypot(*across).max() > max(min(first.spacing) / 2, _TILT * along.max()):
        raise InputError(
            "The slices of its series are shifted against each other, as a tilted gantry leaves "
            f"them. To straighten it, {_RESAMPLE}."
        )
    origins = dict(zip("ZYX", (_TO_WORLD @ first.position).tolist(), strict=True))
    axes = (
        replace(axis, unit=_UNIT, origin=origins[axis.name]) if axis.name in origins else axis
        for axis in geometry.axes
    )
    direction = tuple(map(tuple, (_TO_WORLD @ directions.T).tolist()))
    return replace(geometry.with_axes(axes), direction=direction)
