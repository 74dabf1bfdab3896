"""The image formats that have no reader here, each with a way to convert it."""

from pathlib import Path

from napari_egsis.errors import InputError

_BIO_FORMATS = "Convert it to OME-TIFF with Fiji's Bio-Formats, or to OME-Zarr with bioformats2raw."
_SLIDE = "Export it from QuPath as OME-TIFF."
_SCAN = "Save it as NIfTI, for example from 3D Slicer or ITK-SNAP."
_ARRAY = "Save its image as TIFF or OME-Zarr from the program that wrote it."
_PHOTOGRAPH = "Export it as TIFF or PNG."
_VIDEO = "Save its frames as a TIFF stack, for example from Fiji."
_REMEDIES = {
    _BIO_FORMATS: {
        "Olympus OIR": ".oir",
        "Olympus FluoView": ".oib .oif",
        "Olympus VSI": ".vsi .ets",
        "Imaris": ".ims",
        "DeltaVision": ".dv .r3d",
        "Gatan DigitalMicrograph": ".dm3 .dm4",
        "Leica LOF or XLEF": ".lof .xlef .xlif",
        "Leica LEI": ".lei",
        "Zeiss ZVI": ".zvi",
        "Image Cytometry Standard": ".ics .ids",
        "3i SlideBook": ".sld .sldy",
        "Volocity": ".mvd2",
        "Bio-Rad PIC": ".pic",
        "Hamamatsu DCIMG": ".dcimg",
        "Cellomics": ".c01",
        "Opera Flex": ".flex",
        "Becker & Hickl SDT": ".sdt",
        "Amira": ".am",
    },
    _SLIDE: {
        "3DHISTECH MRXS": ".mrxs",
        "Hamamatsu VMS": ".vms .vmu",
        "DICOM whole-slide image": "",
    },
    _SCAN: {
        "NRRD": ".nrrd .nhdr",
        "MetaImage": ".mha .mhd",
        "Analyze or two-file NIfTI": ".hdr .img .img.gz",
        "FreeSurfer MGH": ".mgh .mgz",
        "MINC": ".mnc",
        "DICOM segmentation": "",
    },
    _ARRAY: {
        "HDF5": ".h5 .hdf5 .hdf .he5",
        "N5": ".n5",
        "Velox EMD": ".emd",
        "Philips iSyntax": ".isyntax",
        "Philips PAR/REC": ".par",
        "NumPy": ".npy .npz",
        "MATLAB": ".mat",
    },
    _PHOTOGRAPH: {
        "HEIF": ".heic .heif",
        "JPEG XL": ".jxl",
        "OpenEXR": ".exr",
        "camera raw": ".cr2 .cr3 .nef .arw .dng .orf .raf .rw2",
        "PDF": ".pdf",
        "SVG": ".svg",
    },
    _VIDEO: {
        "MP4 video": ".mp4 .m4v",
        "AVI video": ".avi",
        "QuickTime video": ".mov",
        "Matroska video": ".mkv .webm",
        "MPEG video": ".mpg .mpeg",
        "Windows Media video": ".wmv",
    },
    "Open one of the images that it belongs to.": {"DICOM without an image": ""},
    "It is an index: open its folder, or one of the images.": {"DICOMDIR": ""},
    "Convert it to NIfTI with dcm2niix.": {"Siemens mosaic DICOM": ""},
    "Unpack it first.": {"ZIP": ".zip .ozx", "tar": ".tar .tar.gz .tgz", "7-Zip": ".7z"},
}
_NAMES = {
    ending: name
    for formats in _REMEDIES.values()
    for name, endings in formats.items()
    for ending in endings.split()
}
_SIGNATURES = {
    b"\x89HDF": "HDF5",
    b"ftyphei": "HEIF",
    b"ftypmif1": "HEIF",
    b"NRRD": "NRRD",
    b"%PDF": "PDF",
    b"PK\3\4": "ZIP",
}
"""Bytes among a file's first twelve that give away its format, such as HEIF named .jpg."""


def name_by_ending(path: Path) -> str:
    """The name of the unsupported format with this file's ending, or an empty string."""
    return _NAMES.get("".join(path.suffixes[-2:]).lower()) or _NAMES.get(path.suffix.lower(), "")


def name_by_content(path: Path) -> str:
    """The name of the unsupported format with this file's signature, or an empty string."""
    with path.open("rb") as file:
        head = file.read(12)
    return next((name for signature, name in _SIGNATURES.items() if signature in head), "")


def refusal(name: str) -> InputError:
    remedy = next(remedy for remedy, formats in _REMEDIES.items() if name in formats)
    return InputError(f"Its format is {name}, which napari-egsis does not read. {remedy}")
