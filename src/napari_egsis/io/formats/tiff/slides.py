"""The pixel sizes and channels of scanned slides, and which of their images are only previews."""

import re
from typing import Any
from xml.etree.ElementTree import Element, fromstring

from napari_egsis.io.formats.tiff.metadata import Metadata, lengths, refusal
from napari_egsis.io.formats.tiff.tags import resolution

_PREVIEW = r"label|macro|overview|thumbnail|preview"
_STITCH = "Export it stitched, as OME-TIFF, from the scanner's software or with Bio-Formats"
_NDPI_HEIGHT, _NDPI_FILTER, _XMP = 65424, 65434, 700
_WHITE = 255


def is_preview_name(name: str) -> bool:
    """Whether a name is a preview's, such as "Label", "macro image" or "a.svs [label image]"."""
    pattern = rf"(.*[-#\[] ?)?({_PREVIEW})([ _]image)?\]?|.* ({_PREVIEW}) image"
    return bool(re.fullmatch(pattern, name.strip().lower()))


def is_preview(tiff: Any, series: Any) -> bool:
    """Whether one of a slide's several series is a label, an overview or a thumbnail."""
    if series.kind == "scn":  # The overview covers the whole glass.
        collection, image = _scn_image(tiff, series)
        return all(
            _child(image, "view").get(key) == collection.get(key) for key in ("sizeX", "sizeY")
        )
    page, first = series.keyframe, tiff.series[0]
    if series.kind == "bif":
        return series.name != "Baseline"
    if page.index == 0:
        return False
    beside_pyramid = first.is_pyramidal and first.keyframe.is_tiled and not page.is_tiled
    named = series.name == "Map" or is_preview_name(series.name)
    return page.is_reduced or named or (beside_pyramid and series.kind != "shaped")


def aperio(tiff: Any, series: Any) -> Metadata:
    """Describe an Aperio slide, or one from Motic or Mikroscan, which use the same description."""
    size = _aperio_number(tiff.pages.first, "MPP")
    heights = [_aperio_number(page.aspage(), "OffsetZ") for page in series]
    return Metadata(lengths(size, size, heights))


def _aperio_number(page: Any, key: str) -> float:
    """A number from a page's description, or NaN. Some scanners write a decimal comma."""
    found = re.search(rf"\|\s*{key}\s*=\s*(-?\d*[.,]?\d+(?:[eE][-+]?\d+)?)", page.description)
    return float(found[1].replace(",", ".") if found else "nan")


def hamamatsu(_tiff: Any, series: Any) -> Metadata:
    heights = [page.aspage().tags.valueof(_NDPI_HEIGHT, 0) / 1e3 for page in series]
    page = series.keyframe
    return Metadata(resolution(page, heights), labels={"C": [page.tags.valueof(_NDPI_FILTER, "")]})


def leica(tiff: Any, series: Any) -> Metadata:
    """Describe a Leica SCN slide, whose "view" gives the scanned area in nanometres."""
    _, image = _scn_image(tiff, series)
    view, page = _child(image, "view"), series.keyframe
    x, y, z = (float(view.get(key, 0)) / 1e3 for key in ("sizeX", "sizeY", "spacingZ"))
    names = [channel.get("name", "") for channel in image.iterfind(".//{*}channel")]
    return Metadata(lengths(x / page.imagewidth, y / page.imagelength, z), labels={"C": names})


def _scn_image(tiff: Any, series: Any) -> tuple[Element, Element]:
    """The collection and the image that the series belongs to."""
    query = f"{{*}}image/{{*}}pixels/{{*}}dimension[@ifd='{series.keyframe.index}']/../.."
    collections = fromstring(tiff.scn_metadata).iterfind("{*}collection")
    return next((one, image) for one in collections for image in one.iterfind(query))


def _child(element: Element, name: str) -> Element:
    return next(element.iterfind(f"{{*}}{name}"), Element(name))


def philips(tiff: Any, series: Any) -> Metadata:
    """Describe a Philips slide, whose spacing is in millimetres, with that of the rows first."""
    _leave_unscanned_white(series)
    root, key = fromstring(tiff.philips_metadata), "Attribute[@Name='DICOM_PIXEL_SPACING']"
    text = root.findtext(f".//*[@ObjectType='DPScannedImage']/{key}") or root.findtext(f".//{key}")
    y, x = (float(word.strip('"')) * 1e3 for word in (text or "0 0").split())
    return Metadata(lengths(x, y))


def argos(tiff: Any, series: Any) -> Metadata:
    _leave_unscanned_white(series)
    depth = float(fromstring(tiff.avs_metadata).findtext("ZRange") or 0)
    return Metadata(resolution(series.keyframe, depth / max(len(series) - 1, 1)))


def _leave_unscanned_white(series: Any) -> None:
    """Fill the tiles that the scanner skipped with white. Black ones would look like tissue."""
    for level in series.levels:
        for page in level if series.keyframe.samplesperpixel > 1 else ():
            page.keyframe.nodata = _WHITE


def akoya(_tiff: Any, series: Any) -> Metadata:
    """Describe a QPTIFF, which has a page per channel that names its marker or its filter."""
    pages = (fromstring(page.aspage().description.encode().split(b"?>")[-1]) for page in series)
    names = [page.findtext("Biomarker", "").strip() or page.findtext("Name", "") for page in pages]
    return Metadata(resolution(series.keyframe), labels={"C": names})


def indica(tiff: Any, series: Any) -> Metadata:
    names = [one.get("name", "") for one in fromstring(tiff.indica_metadata).iter("channel")]
    stack = {"C": len(names)} if len(names) == len(series) else None
    return Metadata(resolution(series.keyframe), stack, {"C": names})


def ventana(_tiff: Any, series: Any) -> Metadata:
    root = fromstring(bytes(series.keyframe.tags.valueof(_XMP, b"<none/>")).strip(b"\0 \n"))
    joints = root.iter("TileJointInfo")
    if any(float(joint.get(key, 0)) for joint in joints for key in ("OverlapX", "OverlapY")):
        raise refusal("a Ventana slide", "whose tiles overlap", _STITCH)
    size = next(root.iter("iScan"), root).get("ScanRes")
    return Metadata(lengths(size, size))


def trestle(_tiff: Any, series: Any) -> Metadata:
    """Describe a Trestle slide, whose resolution tags hold micrometres per pixel."""
    if re.search(r"OverlapsXY=[ 0]*[1-9]", series.keyframe.description):
        raise refusal("a Trestle slide", "whose tiles overlap", _STITCH)
    return Metadata(lengths(*series.keyframe.resolution))
