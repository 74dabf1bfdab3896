"""Choose the one function that describes a series, so that sizes never come from two sources.

OME-TIFF and Micro-Manager's stacks list their own images, and are not in this table. Any other
TIFF has only its plain tags, or ImageJ's or tifffile's description.
"""

from collections.abc import Callable
from typing import Any

from napari_egsis.io.formats.tiff import (
    instruments,
    metamorph,
    micromanager,
    plates,
    scanimage,
    slides,
    tags,
)
from napari_egsis.io.formats.tiff.metadata import Metadata, refusal

_Test = Callable[[Any, Any], bool]
"""Takes the TiffFile and one of its series, and says whether a dialect applies."""


def _flagged(*flags: str) -> _Test:
    return lambda tiff, _: any(getattr(tiff, f"is_{flag}") for flag in flags)


def _tagged(tag: str | int, *starts: str) -> _Test:
    """Test how a tag starts, for dialects that older versions of tifffile have no flag for."""
    return lambda tiff, _: str(tiff.pages.first.tags.valueof(tag, "")).startswith(starts)


def _true_resolution(_tiff: Any, series: Any) -> Metadata:
    """Describe a scan whose resolution tags hold its pixel size, however coarse that is."""
    return Metadata(tags.resolution(series.keyframe))


def _refused(kind: str, reason: str, remedy: str) -> Callable[[Any, Any], Metadata]:
    def refuse(*_: Any) -> Metadata:
        raise refusal(kind, reason, remedy)

    return refuse


_EER = _refused("an EER file", "of single electron events", "Sum its frames into an MRC or TIFF")
_FLIM = _refused("a FLIMage file", "of photon arrival times", "Export its intensities as a TIFF")
_RAW = _refused("a camera's raw photograph", "(DNG or TIFF/EP)", "Develop it to a TIFF first")
_DIALECTS: tuple[tuple[_Test, Callable[[Any, Any], Metadata]], ...] = (
    (micromanager.is_plane, micromanager.describe_plane),
    (_flagged("lsm"), instruments.lsm),
    (_flagged("imagej"), tags.describe),
    (_flagged("metaseries"), metamorph.metaseries),
    (_flagged("stk"), metamorph.stk),
    (plates.is_field, plates.describe),
    (_tagged("ImageDescription", "Aperio ", "Motic ", "Mikroscan "), slides.aperio),
    (_flagged("ndpi"), slides.hamamatsu),
    (lambda _, series: series.kind == "scn", slides.leica),
    (_flagged("philips"), slides.philips),
    (_flagged("qpi"), slides.akoya),
    (_flagged("bif"), slides.ventana),
    (_flagged("avs"), slides.argos),
    (_flagged("indica"), slides.indica),
    (_tagged("Make", "Huron "), _true_resolution),
    (_tagged("Software", "MedScan"), slides.trestle),
    (_flagged("fluoview"), instruments.fluoview),
    (_flagged("scanimage"), scanimage.describe),
    (lambda _, series: series.keyframe.is_sis, instruments.olympus_sis),
    (_flagged("nih"), instruments.nih_image),
    (_flagged("fei"), instruments.fei),
    (_flagged("sem"), instruments.zeiss_sem),
    (_flagged("pilatus"), instruments.pilatus),
    (_flagged("andor", "epics", "astrotiff"), instruments.camera),
    (_tagged(65000, "Field '65001' is "), instruments.camera),  # Nüvü's cameras.
    (lambda _, series: series.kind == "mdgel", _true_resolution),
    (_flagged("agilent"), instruments.agilent),
    (_flagged("geotiff"), instruments.geotiff),
    (_flagged("eer"), _EER),
    (_tagged("ImageDescription", "FLIMimage parameters"), _FLIM),
    (instruments.is_raw_photograph, _RAW),
)


def describe(tiff: Any, series: Any) -> Metadata:
    own = (function for applies, function in _DIALECTS if applies(tiff, series))
    return next(own, tags.describe)(tiff, series)
