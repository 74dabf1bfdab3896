"""Decode a DICOM file's frames. This module is also the plugin that gives pydicom imagecodecs.

pydicom's own plugins for lossless JPEG, JPEG-LS and 12-bit JPEG need further libraries, and the
usual one of those is under the GPL.
"""

from typing import Any

import imagecodecs
import pydicom
from pydicom import uid
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError

_PLUGIN = "napari-egsis"
_JPEG = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_JPEG_2000 = (
    uid.JPEG2000Lossless,
    uid.JPEG2000,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.HTJ2K,
)
_OURS = (*_JPEG, uid.JPEGLSLossless, uid.JPEGLSNearLossless, *_JPEG_2000)
_PLUGINS = {
    **dict.fromkeys(uid.UncompressedTransferSyntaxes, ""),
    uid.RLELossless: "pydicom",
    uid.JPEGBaseline8Bit: "pillow",
    **dict.fromkeys(_OURS, _PLUGIN),
}


def decoded(file: pydicom.Dataset, frame: int) -> Array:
    """Decode a frame, with colors as RGB. A modality's lookup table is applied, a slope is not."""
    if not file.file_meta.get("TransferSyntaxUID"):  # Files from before 1993 have no such header.
        implicit, little = file.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    syntax = file.file_meta.TransferSyntaxUID
    if syntax not in _PLUGINS:
        raise InputError(
            f"Its pixels are compressed as {syntax.name}, which napari-egsis cannot decode. Export "
            "the series without compression."
        )
    pixels = pixel_array(file, index=frame, decoding_plugin=_PLUGINS[syntax])
    if file.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(pixels, file)[..., :3]
    return apply_modality_lut(pixels, file) if file.get("ModalityLUTSequence") else pixels


def is_available(syntax: str) -> bool:
    """Tell pydicom whether this plugin decodes a transfer syntax."""
    return syntax in _OURS


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    """Decode a frame for pydicom, which corrects the sign and converts the colors afterwards."""
    if runner.transfer_syntax in _JPEG:
        as_stored = "RGB" if runner.samples_per_pixel == 3 else None
        pixels = imagecodecs.jpeg8_decode(encoded, colorspace=as_stored, outcolorspace=as_stored)
    elif runner.transfer_syntax in _JPEG_2000:
        pixels = imagecodecs.jpeg2k_decode(encoded)
    else:
        pixels = imagecodecs.jpegls_decode(encoded)
    if pixels.ndim == 3:
        runner.set_option("planar_configuration", int(pixels.shape[-1] != 3))
    return pixels.astype(runner.pixel_dtype).tobytes()


for _syntax in _OURS:
    get_decoder(_syntax).add_plugin(_PLUGIN, (__name__, decode_frame.__name__))
