"""MetaMorph's and MetaXpress's files: the older STK, and MetaSeries with XML on each page."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from html import unescape
from typing import Any

import numpy as np

from napari_egsis.io.formats.tiff.metadata import Metadata, lengths, refusal, times
from napari_egsis.io.source.units import seconds_of

_PROPERTY = re.compile(r'prop id="([^"]*)"[^>]*? value="([^"]*)"')
_CALIBRATION = ("x", "y", "state", "units")
_FINEST_STEP = 0.05
"""The smallest Z step, in micrometres. A stage that moved less has only drifted."""


@dataclass(frozen=True)
class _Plane:
    position: str
    channel: str
    height: float
    time: float


def metaseries(_tiff: Any, series: Any) -> Metadata:
    pages = [_properties(page.aspage().description) for page in series]
    planes = [
        _Plane(
            page.get("stage-label", ""),
            page.get("_IllumSetting_", ""),
            float(page.get("z-position", math.nan)),
            _seconds(page.get("acquisition-time-local", "")),
        )
        for page in pages
    ]
    x, y, state, unit = (pages[0].get(f"spatial-calibration-{key}") for key in _CALIBRATION)
    return _describe(planes if all(pages) else planes[:1], x, y, unit if state != "off" else None)


def _properties(description: str) -> dict[str, str]:
    return {key: unescape(value) for key, value in _PROPERTY.findall(description)}


def _seconds(text: str) -> float:
    """Parse a local time such as "20240422 09:57:37.294". NaN if it is invalid."""
    with suppress(ValueError):
        return seconds_of(text)
    return math.nan


def stk(tiff: Any, _series: Any) -> Metadata:
    meta = tiff.stk_metadata
    count, created = meta["NumberPlanes"], meta.get("DatetimeCreated")
    steps = meta.get("ZDistance", np.zeros(count))
    start = np.array(meta.get("AbsoluteZ"), float).flat[0]
    heights = np.cumsum(steps) - steps[0] + (np.nan_to_num(start) if count > 1 else start)
    stamps = [math.nan] * count if created is None else created.astype("M8[ms]").astype(int) / 1e3
    settings = [p["value"] for p in meta.get("PlaneProperty", ()) if p["name"] == "_IllumSetting_"]
    if len(settings) != count or not any(settings):
        waves = meta.get("Wavelengths", ())
        settings = [f"{wave:g} nm" for wave in waves] if len(set(waves)) > 1 else [""] * count
    positions = np.broadcast_to(meta.get("StageLabel") or "", count).tolist()
    planes = [_Plane(*one) for one in zip(positions, settings, heights, stamps, strict=True)]
    unit = meta.get("CalibrationUnits") if meta.get("SpatialCalibration") else None
    return _describe(planes, meta.get("XCalibration"), meta.get("YCalibration"), unit)


def _describe(planes: Sequence[_Plane], x: Any, y: Any, unit: str | None) -> Metadata:
    """Infer the axes, which the file does not name, from what changes from plane to plane."""
    first, stack, labels = planes[0], {}, {}
    for name, key in (("C", "channel"), ("R", "position")):
        values = [getattr(plane, key) for plane in planes]
        labels[name] = distinct = list(dict.fromkeys(values))
        if values != distinct * (len(values) // len(distinct)):
            reason = f"whose planes change their {key} in no regular order"
            raise refusal("a MetaMorph stack", reason, f"Save each {key} as a stack of its own")
        stack[name], planes = len(distinct), planes[:: len(distinct)]
    depth = _slices(np.array([plane.height for plane in planes]))
    stamps = [plane.time for plane in planes[::depth]]
    sizes = lengths(x, y, unit=unit)
    if sizes:
        sizes["Z"] = sizes["Z"].at([plane.height for plane in planes[:depth]], "micrometer")
    timed = len(stamps) == 1 or bool((np.diff(stamps) > 0).all())
    stack = {"T" if timed else "I": len(stamps), "Z": depth, "R": stack["R"], "C": stack["C"]}
    return Metadata(
        sizes | times(stamps),
        stack if math.prod(stack.values()) > 1 else None,
        labels,
        acquired=None if math.isnan(first.time) else float(first.time),
        height=None if math.isnan(first.height) else float(first.height),
    )


def _slices(heights: Any) -> int:
    """The number of slices per stack, if the heights repeat in evenly spaced runs. Else 1."""
    steps = np.diff(heights)
    if not (len(steps) and abs(steps[0]) >= _FINEST_STEP):
        return 1
    even = np.isclose(steps, steps[0], rtol=0.25)
    count = len(heights) if even.all() else int(even.argmin()) + 1
    whole = len(heights) % count == 0 and np.append(even, True).reshape(-1, count)[:, :-1].all()
    return count if whole else 1
