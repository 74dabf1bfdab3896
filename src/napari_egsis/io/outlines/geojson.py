"""GeoJSON (RFC 7946), with the members that QuPath adds to it."""

import json
from collections.abc import Iterable
from typing import Any

from napari_egsis.core.arrays import Array
from napari_egsis.io.access import PathLike, writing
from napari_egsis.io.outlines.outline import Extent, Outline


def write_geojson(path: PathLike, outlines: Iterable[Outline], _extent: Extent) -> None:
    """Each outline is a detection, since QuPath slows down with thousands of annotations."""
    with writing(path) as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for number, outline in enumerate(outlines):
            feature = json.dumps(_feature(outline), separators=(",", ":"))
            file.write(f"{',' if number else ''}\n{feature}".encode())
        file.write(b"\n]}\n")


def _feature(outline: Outline) -> dict[str, Any]:
    polygons = [list(map(_closed, polygon)) for polygon in outline.polygons]
    geometry: dict[str, Any] = (
        {"type": "Polygon", "coordinates": polygons[0]}
        if len(polygons) == 1
        else {"type": "MultiPolygon", "coordinates": polygons}
    )
    if outline.slice or outline.frame:
        geometry["plane"] = {"c": -1, "z": outline.slice, "t": outline.frame}
    properties: dict[str, Any] = {
        "objectType": "detection",
        "name": str(outline.id),
        "measurements": {"id": outline.id, **outline.measurements},
    }
    if outline.class_name:
        properties["classification"] = {"name": outline.class_name}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _closed(ring: Array) -> list[list[int]]:
    corners = ring.tolist()
    return [*corners, corners[0]]
