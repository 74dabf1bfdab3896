"""Read GeoJSON (RFC 7946) in pixels, with the members that QuPath adds to it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from napari_egsis.io.outlines.reading.areas import Area, Polygon
from napari_egsis.io.outlines.reading.drawing import Category, Drawing, Note, Shape, id_from

_WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")
_GEOMETRIES = ("Polygon", "MultiPolygon", "GeometryCollection", *_WITHOUT_AREA)


def is_geojson(content: Any) -> bool:
    """QuPath can also write a bare list of features."""
    first = content[0] if isinstance(content, list) and content else content
    kinds = ("FeatureCollection", "Feature", *_GEOMETRIES)
    return first == [] or (isinstance(first, dict) and first.get("type") in kinds)


def read_geojson(path: Path, content: Any) -> Drawing:
    drawing = Drawing(path)
    for feature in _features(content):
        geometry, properties = feature["geometry"] or {}, feature.get("properties") or {}
        if properties.get("objectType") == "root":
            continue
        name, color = _class(properties.get("classification") or properties.get("class") or {})
        if name and color:
            drawing.categories.setdefault(name, Category(color=color))
        plane = geometry.get("plane") or {}
        place = int(plane.get("t", 0)), int(plane.get("z", 0))
        drawing.add(Shape(_areas(geometry), name, _id(properties.get("measurements")), place))
        drawing.notes[Note.NUCLEUS] += bool(feature.get("nucleusGeometry"))
    return drawing


def _features(content: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(content, list):
        for entry in content:
            yield from _features(entry)
    elif content["type"] == "FeatureCollection":
        yield from _features(content["features"])
    elif content["type"] == "Feature":
        yield content
        yield from _features((content.get("properties") or {}).get("childObjects", []))
    else:
        yield {"geometry": content}


def _areas(geometry: Mapping[str, Any]) -> list[Area]:
    if not geometry or (kind := geometry["type"]) in _WITHOUT_AREA:
        return []
    if kind not in _GEOMETRIES:
        raise ValueError(f"GeoJSON has no geometry of the type {kind!r}")
    if kind == "GeometryCollection":
        return [area for part in geometry["geometries"] for area in _areas(part)]
    polygons = [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]
    return [Polygon.of(filter(None, rings)) for rings in polygons if any(rings)]


def _class(entry: Any) -> tuple[str, str]:
    """A class's name and color. A derived class is named as in QuPath: "Tumor: Positive".

    Since version 0.4, QuPath lists its `names`. Before that, it nested each `parentClass`.
    """
    if not isinstance(entry, dict):
        return str(entry), ""
    names = entry.get("names") or [entry.get("name") or ""]
    parent = [_class(entry["parentClass"])[0]] if entry.get("parentClass") else []
    color = entry.get("color")
    if isinstance(packed := entry.get("colorRGB"), int):
        color = list((packed % 2**24).to_bytes(3))
    usable = isinstance(color, list) and len(color) > 2 and all(n in range(256) for n in color)
    written = "#" + bytes(map(int, color[:3])).hex() if usable and color else ""
    return ": ".join(filter(None, [*parent, *names])), written


def _id(measurements: Any) -> int:
    """Before version 0.4, QuPath wrote measurements as a list of names and values."""
    if isinstance(measurements, list):
        measurements = {entry["name"]: entry["value"] for entry in measurements}
    return id_from((measurements or {}).get("id"))
