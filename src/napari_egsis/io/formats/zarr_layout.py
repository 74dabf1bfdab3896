"""Find the images in an OME-Zarr slide, well or plate, and the places of their labels."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import zarr

from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.formats.endings import is_zarr
from napari_egsis.io.source.image import choose_series

_PREVIEW = re.compile(r"(label|macro|macro mask|overview|preview|thumbnail)( image)?", re.I)
"""Bio-Formats' names for the photographs that come with a scanned slide."""


def ome_of(group: Any) -> dict[str, Any]:
    """A group's OME metadata, which version 0.5 keeps under "ome", and 0.4 at the top."""
    attributes = group.attrs.asdict()
    return dict(attributes.get("ome", attributes))


def images_in(path: Path) -> list[str]:
    """The relative paths of the images in a group. A group that is an image has the path ""."""
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return []
    ome = ome_of(node)
    if "multiscales" in ome:
        return [""]
    if "well" in ome:
        return [image["path"] for image in ome["well"]["images"]]
    if "plate" in ome:
        return [field for well in ome["plate"]["wells"] for field in _fields(path, well["path"])]
    inner = sorted(filter(is_zarr, path.iterdir()), key=lambda one: (len(one.name), one.name))
    found = [
        f"{child.name}/{image}".rstrip("/")
        for child in inner
        if not holds_labels(child)
        for image in images_in(child)
    ]
    return _without_previews(path, found) if "bioformats2raw.layout" in ome else found


def holds_labels(folder: Path) -> bool:
    """Whether a folder is, or is about to be, an image's `labels` group, and not an image."""
    if folder.name != "labels" or not any(map(is_zarr, set(folder.parent.iterdir()) - {folder})):
        return False
    return not is_zarr(folder) or "labels" in ome_of(zarr.open(folder, mode="r"))


def is_consolidated(folder: Path) -> bool:
    """Whether a folder is a group that keeps a copy of all its members' metadata."""
    node = zarr.open(folder, mode="r") if is_zarr(folder) else None
    return isinstance(node, zarr.Group) and node.metadata.consolidated_metadata is not None


def consolidate_above(labels: Path) -> None:
    """Renew the consolidated metadata of the groups above `labels`, so that readers see them."""
    for folder in filter(is_consolidated, takewhile(is_zarr, labels.resolve().parents)):
        version = zarr.open_group(folder, mode="r").metadata.zarr_format
        with warnings.catch_warnings(action="ignore"):  # Zarr 3 warns that this is unspecified.
            zarr.consolidate_metadata(folder, zarr_format=version)


def label_places(output: Path, inputs: Sequence[tuple[Path | None, str | None]]) -> list[Path]:
    """For each input's path and series, the path of `output` within that input's image.

    `output` is OWNER/labels/NAME. A slide, a well or a plate cannot hold labels itself.
    """
    owner, places = output.parents[1], []
    with reading(owner, "an image"):
        images, real = images_in(owner), owner.resolve()
        for path, series in inputs:
            if path and path.resolve() == real and images:
                image = images[choose_series(images, series)]
            elif len(images) == 1:
                image = images[0]
            elif path and real in path.resolve().parents and (own := images_in(path)):
                image = str(path.resolve().relative_to(real) / own[choose_series(own, series)])
            else:
                example = owner / images[0] / "labels" / output.name if images else "a.ome.zarr"
                raise InputError(
                    f"Labels belong in one OME-Zarr image, and it holds {len(images)}. Choose a "
                    f"name such as {example}."
                )
            places.append(owner / image / "labels" / output.name)
    return places


def _fields(plate: Path, well: str) -> list[str]:
    """A well's fields. A missing or damaged well is listed itself, and fails only if chosen."""
    try:
        return [f"{well}/{field}" for field in images_in(plate / well)] or [well]
    except (OSError, KeyError, ValueError, TypeError):
        return [well]


def _without_previews(slide: Path, images: list[str]) -> list[str]:
    """Drop a slide's previews. The last scans fill the gaps, so the others keep their numbers."""
    names = {
        image: ome_of(zarr.open(slide / image, mode="r"))["multiscales"][0].get("name")
        for image in images
    }
    with suppress(OSError, ElementTree.ParseError):
        listed = ElementTree.parse(slide / "OME" / "METADATA.ome.xml").findall("{*}Image")
        if len(listed) == len(images):  # `bioformats2raw --series` may have left some out.
            names |= {str(n): one.get("Name") for n, one in enumerate(listed) if one.get("Name")}
    scans = [image for image in images if not _PREVIEW.fullmatch(names[image] or "")] or images
    last = iter(image for image in images[len(scans) :] if image in scans)
    return [image if image in scans else next(last) for image in images[: len(scans)]]
