"""The formats that outlines are written in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from napari_egsis.io.access import PathLike
from napari_egsis.io.outlines.coco import write_coco
from napari_egsis.io.outlines.geojson import write_geojson
from napari_egsis.io.outlines.imagej import write_rois
from napari_egsis.io.outlines.outline import Extent, Outline


@dataclass(frozen=True)
class Format:
    title: str
    suffix: str
    write: Callable[[PathLike, Iterable[Outline], Extent], None]
    upright: bool = False
    """Whether the programs that read this format apply a photograph's EXIF rotation."""


GEOJSON = Format("GeoJSON for QuPath", ".geojson", write_geojson)
IMAGEJ = Format("ImageJ ROIs", ".zip", write_rois)
COCO = Format("COCO JSON", ".json", write_coco, upright=True)
FORMATS = (GEOJSON, IMAGEJ, COCO)
