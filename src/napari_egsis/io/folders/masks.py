"""Pair the masks of any program with their images, by name."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.datasets import duplicates_problem
from napari_egsis.io.folders.files import is_image, plain_stem
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.listing import Listing, list_images
from napari_egsis.io.formats.endings import is_zarr

_MASK = r"(?:cp_)?masks?|seg|segmented|(?:simple )?segmentation|labels?|labell?ed|instances?"
_MARKED = re.compile(rf"(.+?)[ _.-]+(?:{_MASK}|object identities)|(?:{_MASK})[ _.-]+(.+)", re.I)
"""A name that only a mask has. Beside the images, no other file counts as one."""
_ENDED = re.compile(
    r"(.+?)[ _.-]+(?:objects|nuclei|cells|pred|predictions?|stardist|gt|ome|tiff?|png|jpe?g)", re.I
)
_CELLPOSE_EXTRA = re.compile(r".+_(?:cp_output|(?:cp_)?(?:outlines|flows)|dP|cellprob)")


@dataclass(frozen=True)
class Pairing:
    images: Listing
    pairs: list[tuple[Input, Path]]
    """Each image with its mask. An image without exactly one has a `problem`."""
    strays: list[Path]
    """The masks that no image is named after."""


def pair_masks(labels: Path, images: Path, pattern: str | None, series: str | None) -> Pairing:
    """Pair a file or a folder of masks with images. Both may be in the same folder."""
    labels, listing = labels.absolute(), list_images(images, pattern, series)
    masks = _mask_files(labels, beside=labels.resolve() == images.resolve())
    own = {path.resolve() for path in masks}
    inputs = [one for one in listing.inputs if not {p.resolve() for p in one.files()} <= own]
    if own and masks[0].parent.resolve() == images.resolve():
        inputs = [one for one in inputs if not _CELLPOSE_EXTRA.fullmatch(plain_stem(one.path))]
    if not inputs:
        raise InputError(f"{images} holds only the masks. Give the images that they are of.")
    skipped = {path: why for path, why in listing.skipped.items() if path.resolve() not in own}
    found, strays = _by_image(masks, inputs)
    if masks == [labels]:  # One mask was asked for, so the other images do not lack theirs.
        if len(inputs) == 1:
            found, strays = {inputs[0].name: masks}, []
        inputs = [one for one in inputs if one.name in found]
    if not found:
        raise InputError(
            f"No mask in {labels} has the name of an image in {images}. Name each mask after its "
            "image, perhaps with an ending such as _masks or _labels."
        )
    pairs = []
    for one in inputs:
        files = found.get(one.name, [])
        problem = duplicates_problem(files) if files else f"It has no mask in {labels}."
        pairs.append((replace(one, problem=one.problem or problem), (*files, labels)[0]))
    return Pairing(replace(listing, inputs=tuple(inputs), skipped=skipped), pairs, strays)


def _mask_files(labels: Path, *, beside: bool) -> list[Path]:
    with reading(labels, "a mask or a folder"):
        labels.stat()
        if not labels.is_dir() or is_zarr(labels):
            return [labels]
        files = sorted(labels.iterdir())
    stems = {path: plain_stem(path) for path in files if is_image(path)}
    masks = [
        path
        for path, stem in stems.items()
        if not _CELLPOSE_EXTRA.fullmatch(stem) and (not beside or _MARKED.fullmatch(stem))
    ]
    if not masks:
        hint = "Beside their images, masks need an ending such as _masks or _labels." * beside
        if any(path.name.endswith("_seg.npy") for path in files):
            hint = "Cellpose's _seg.npy files are not read. Have it save masks as PNG or TIFF."
        raise InputError(f"{labels} holds no masks. {hint}".strip())
    return masks


def _by_image(
    masks: Sequence[Path], inputs: Sequence[Input]
) -> tuple[dict[str, list[Path]], list[Path]]:
    """A mask is named after its image, or after any file that only this image has."""
    owners: dict[str, set[str]] = defaultdict(set)
    for one in inputs:
        for path in one.files():
            owners[plain_stem(path).casefold()].add(one.name)
    names = {stem: min(own) for stem, own in owners.items() if len(own) == 1}
    names |= {one.name.casefold(): one.name for one in inputs}
    found: dict[str, list[Path]] = defaultdict(list)
    strays: list[Path] = []
    for path in masks:
        name = next((names[stem] for stem in _stems(path) if stem in names), None)
        (strays if name is None else found[name]).append(path)
    return dict(found), strays


def _stems(path: Path) -> Iterator[str]:
    """A mask's name, and then that name with one usual word after another taken off."""
    stem = plain_stem(path).casefold()
    while stem:
        yield stem
        shorter = _MARKED.fullmatch(stem) or _ENDED.fullmatch(stem)
        stem = "".join(shorter.groups("")) if shorter else ""
