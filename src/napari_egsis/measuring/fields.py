"""The rows of a summary: each frame of each image, which is a field, and the wells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.folders.wells import well_position
from napari_egsis.measuring.regions import SHARE

OK, FAILED, PARTLY_FAILED, NOT_SEGMENTED = "ok", "failed", "partly failed", "not segmented"
"""The values of the column `status`."""


@dataclass(frozen=True)
class ImageInfo:
    """What the table of objects cannot say about an image, since it may have no row there."""

    name: str
    well: str = ""
    site: int | None = None
    problem: str = ""
    """Why the image has no result. Empty if it has one."""
    size: float | None = None
    """The searched area or volume of one frame, with all its planes, in the table's unit."""
    frames: int = 1
    warning: str = ""
    segmented: bool = True
    times: Sequence[float | None] = ()
    """The time of each frame in seconds, which a frame without objects has no row for."""
    first_frame: int = 0
    """The frames before this one were not searched."""

    @property
    def status(self) -> str:
        return FAILED if self.problem else OK if self.segmented else NOT_SEGMENTED


def with_owners(objects: pd.DataFrame, images: Sequence[ImageInfo]) -> tuple[pd.DataFrame, Array]:
    """The objects of the images that did not fail, and the number of each one's image."""
    names = pd.Index([image.name for image in images], dtype=object)
    if names.has_duplicates:
        raise InputError(f"Two images are named {names[names.duplicated()][0]}. Rename one.")
    if "image" not in objects and len(objects) and len(images) != 1:
        raise InputError("The objects of several images need the column image. Add it.")
    owners = np.zeros(len(objects), np.intp)
    if "image" in objects and ((owners := names.get_indexer(objects["image"])) < 0).any():
        stray = objects["image"].iloc[owners.argmin()]
        raise InputError(f"The table has objects of {stray}, which is not among the images.")
    kept = np.array([not image.problem for image in images], bool)[owners]
    objects = objects.copy(deep=False) if kept.all() else objects[kept].copy(deep=False)
    objects.index = pd.RangeIndex(len(objects))
    return objects, owners[kept]


def fields_of(
    objects: pd.DataFrame, images: Sequence[ImageInfo], owners: Array
) -> tuple[pd.DataFrame, Array]:
    """A row for each frame of each image, and the row that each object belongs to."""
    frames = objects["frame"].to_numpy(np.intp, na_value=0) if "frame" in objects else 0 * owners
    lengths = np.array([max(image.frames, 1) for image in images], np.intp)
    np.maximum.at(lengths, owners, frames + 1)
    starts = np.cumsum(lengths) - lengths
    rows = starts[owners] + frames
    names = ["image", "well", "site", "status", "problem", "warning", "size"]
    fields = pd.DataFrame(
        [(i.name, i.well, i.site, i.status, i.problem, i.warning, i.size) for i in images],
        columns=names,
    ).astype({"site": "Int64", "size": float})
    fields = fields.loc[fields.index.repeat(lengths)].reset_index(drop=True)
    if "time_seconds" in objects:
        times = np.full(len(fields), np.nan)
        for start, image in zip(starts, images, strict=True):
            times[start : start + len(image.times)] = np.array(image.times, float)
        times[rows] = objects["time_seconds"]
        fields.insert(3, "time_seconds", times)
    if "frame" in objects or lengths.max(initial=1) > 1:
        fields.insert(3, "frame", np.arange(len(fields)) - starts.repeat(lengths))
    early = (starts + [image.first_frame for image in images]).repeat(lengths)
    fields.loc[np.arange(len(fields)) < early, "status"] = NOT_SEGMENTED
    if SHARE in objects:  # A segmented frame has a row for each class, even an absent one.
        missing = np.bincount(rows, minlength=len(fields)) == 0
        fields.loc[missing & (fields["status"] == OK), "status"] = NOT_SEGMENTED
    unused = ["well"] * (not any(i.well for i in images)) + ["site"] * int(
        fields["site"].isna().all()
    )
    return fields.drop(columns=unused), rows


def places_of(fields: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """A row per frame of each well, or of each image without one, and each field's row."""
    wells = fields.get("well", pd.Series("", fields.index, object))
    keys = pd.DataFrame({"well": wells, "image": fields["image"].where(wells == "", "")})
    order = sorted(set(wells) - {""}, key=lambda well: (well_position(well), well))
    ranks = pd.Index(order, dtype=object).get_indexer(wells)
    ranks = np.where(ranks < 0, len(order) + pd.factorize(fields["image"])[0], ranks)
    frames = np.asarray(fields.get("frame", 0))
    _, first, groups = np.unique(
        ranks * (frames.max(initial=0) + 1) + frames, return_index=True, return_inverse=True
    )
    places = keys.iloc[first].reset_index(drop=True)
    if "frame" in fields:
        places["frame"] = frames[first]
    if "time_seconds" in fields:
        places["time_seconds"] = fields["time_seconds"].groupby(groups).mean()
    if "well" not in fields:
        own = fields.loc[first, ["status", "problem"]].reset_index(drop=True)
        return places.drop(columns="well").join(own), groups
    # The length of a failed time-lapse is unknown, so it counts in every frame of its well.
    failed = (fields["status"] == FAILED).to_numpy()
    lost = np.bincount(ranks, failed & (frames == 0))[ranks[first]].astype(int)
    good = np.bincount(groups, fields["status"] == OK).astype(int)
    states = [(lost > 0) & (good > 0), lost > 0, good > 0]
    places["status"] = np.select(states, [PARTLY_FAILED, FAILED, OK], NOT_SEGMENTED)
    places["images"], places["failed_images"] = good + lost, lost
    for name in ("problem", "warning"):
        texts = fields[name].groupby(ranks).agg(lambda own: " ".join(filter(None, own.unique())))
        places[name] = texts[ranks[first]].to_numpy()
    return places.drop(columns=["image"] * int((wells != "").all())), groups
