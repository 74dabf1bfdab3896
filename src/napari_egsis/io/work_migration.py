"""Saved work of version 1, a list of one image's layers, as a project."""

from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.io.source.transforms import layer_matrix
from napari_egsis.io.source.units import LENGTHS, convert, parse_unit

Entry = dict[str, Any]


def work_as_project(content: Entry) -> Entry:
    layers = {layer["options"]["role"]: layer for layer in content["layers"]}
    images = [layer for layer in content["layers"] if layer["kind"] == "image"]
    options = {role: layer["options"] for role, layer in layers.items()}
    notes = {role: one["notes"] for role, one in options.items()}
    seeds, image = notes["seeds"], options["image"]
    channel_axis = seeds.get("channel_axis")

    def array(role: str, name: str = "data") -> str | None:
        return layers[role]["arrays"].get(name) if role in layers else None

    def placed(role: str, places: list[Any]) -> list[Any]:
        return [_on_labels(place, options[role], image, channel_axis) for place in places]

    points, shapes = options.get("points"), options.get("shapes")
    annotation = {
        "id": "1",
        "images": list(range(len(images))),
        "channel_axis": channel_axis,
        "stack": seeds.get("stack", "volume"),
        "settings": seeds["settings"],
        "classes": seeds.get("classes", []),
        "strokes": array("seeds"),
        "strokes_mark_box": seeds.get("box", False),
        "result": array("result"),
        "edited": array("result", "edited"),
        "result_settings": notes.get("result", {}).get("settings"),
        "objects": array("kept"),
        "object_classes": notes.get("kept", {}).get("names", {}),
        "view": {
            "looks": {
                role: {"name": one["name"], "opacity": one["opacity"]}
                for role, one in options.items()
                if layers[role]["kind"] != "image"
            }
        },
    }
    if points:
        zoom = _pixel(points, image) / _pixel(image, image)
        rows = zip(placed("points", points["data"]), points["size"], points["class"], strict=True)
        annotation["points"] = [{"place": p, "size": s * zoom, "label": c} for p, s, c in rows]
    if shapes:
        annotation["shapes"] = [
            {"kind": kind, "corners": placed("shapes", corners)}
            for kind, corners in zip(shapes["shape_type"], shapes["data"], strict=True)
        ]
    return {"images": list(map(_image, images)), "annotations": [annotation]}


def _image(layer: Entry) -> Entry:
    options = {k: v for k, v in layer["options"].items() if k not in ("name", "role", "notes")}
    if "colormap" in options:
        options["colormap"] = {"colors": options["colormap"], "name": str(options["colormap"])}
    return {
        "name": layer["options"]["name"],
        "options": options,
        "notes": layer["options"]["notes"],
        "patches": [{"array": layer["arrays"]["data"]}],
    }


def _on_labels(
    place: list[float], own: Entry, image: Entry, channel_axis: int | None
) -> list[float]:
    """Points and shapes could be in a layer of the user's, with a transform and axes of its own."""
    count = len(image["scale"])
    world = (_matrix(own, image) @ [*place, 1])[:-1][-count:]
    padded = [*[0] * (count - len(world)), *world, 1]
    pixels = np.linalg.solve(_matrix(image, image), padded)[:-1].round(6)
    if channel_axis is not None and channel_axis < count:
        pixels[channel_axis] = 0
    return pixels[-min(len(world), count - (channel_axis == 0)) :].tolist()


def _pixel(options: Entry, image: Entry) -> float:
    return float(np.linalg.norm(_matrix(options, image)[:-1, -2]))


def _matrix(options: Entry, image: Entry) -> Array:
    """The matrix from a layer's pixels to the world, in the image's units."""
    count = len(options["scale"])
    factors = np.ones(count + 1)
    for a in range(-min(count, len(image["scale"])), 0):
        (size, unit), (other_size, other) = (
            parse_unit(one["units"][a]) for one in (options, image)
        )
        if unit in LENGTHS and other in LENGTHS:
            factors[a - 1] = convert(size / other_size, unit, other)
    return factors[:, None] * layer_matrix(options)
