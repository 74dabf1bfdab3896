"""Scanned slides: their levels, pixel sizes and channels, and the previews that come with them."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from napari_egsis import InputError
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.image import lazily
from tests.io.formats.tiff_files import bytes_tag, numbered, text_tag, titles_of, write_described

TISSUE, PHOTO = numbered(64, 96, 3, dtype=np.uint8), np.zeros((20, 50, 3), np.uint8)
HALF, TILED = TISSUE[::2, ::2], {"tile": (16, 16)}
PER_CENTIMETRE = {"resolution": (4e4, 4e4), "resolutionunit": "centimeter"}


def aperio(path, size="0.2500", maker="Aperio"):
    header = f"{maker} Image Library v12\n"
    return write_described(
        path,
        (TISSUE, {"description": f"{header}96x64|AppMag = 40|MPP = {size}|Left = 2", **TILED}),
        (TISSUE[::8, ::8], {"description": f"{header}96x64 -> 12x8"}),
        (HALF, {"description": header, **TILED}),
        (PHOTO[:, :20], {"description": f"{header}label 20x20", "subfiletype": 1}),
        (PHOTO, {"description": f"{header}macro 50x20", "subfiletype": 1}),
        resolution=(72, 72),
    )


def hamamatsu(path):
    def tags(lens):
        return {
            "extratags": [(65420, "I", 1, 1), (65421, "f", 1, lens), text_tag(271, "Hamamatsu")]
        }

    pages = (TISSUE, tags(40) | TILED), (HALF, tags(20) | TILED), (PHOTO, tags(-1))
    return write_described(path, *pages, **PER_CENTIMETRE)


def leica(path):
    def image(name, width, height, *pages):
        listed = "".join(
            f'<dimension r="{r}" ifd="{ifd}" sizeX="{96 >> r}" sizeY="{64 >> r}"/>'
            for r, ifd in enumerate(pages)
        )
        view = f'<view sizeX="{width}" sizeY="{height}"/>'
        return f'<image name="{name}"><pixels>{listed}</pixels>{view}</image>'

    images = image("one", 900000, 300000, 0) + image("two", 96 * 250, 64 * 250, 1, 2)
    xml = f'<scn><collection sizeX="900000" sizeY="300000">{images}</collection></scn>'
    return write_described(path, (PHOTO, {"description": xml}), (TISSUE, {}), (HALF, {}), **TILED)


def philips(path, tiles=TISSUE):
    def spacing(size):
        return f'<Attribute Name="DICOM_PIXEL_SPACING">"{size}" "{size}"</Attribute>'

    levels = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing(size)}</DataObject>'
        for size in (0.0003, 0.0006)
    )
    scan = f'<DataObject ObjectType="DPScannedImage">{spacing(0.00025)}{levels}</DataObject>'
    first = {
        "description": f"<DataObject>{scan}</DataObject>",
        "shape": TISSUE.shape,
        "dtype": "u1",
    }
    pages = (tiles, first | TILED), (HALF, TILED), (PHOTO, {"description": "Macro"})
    return write_described(path, *pages, software="Philips DP v1.0", compression="zlib")


def ventana(path, overlap=0):
    xml = f'<EncodeInfo><iScan ScanRes="0.25"/><TileJointInfo OverlapX="{overlap}"/></EncodeInfo>'
    return write_described(
        path,
        (PHOTO, {"description": "Label_Image"}),
        (PHOTO[..., 0], {"description": "Probability_Image"}),
        (TISSUE, {"description": "level=0 mag=40", **TILED}),
        (HALF, {"description": "level=1 mag=20", **TILED}),
        extratags=[bytes_tag(700, xml.encode())],
    )


def pyramid(**options):
    return lambda path: write_described(path, (TISSUE, options), (HALF, options), **TILED)


@pytest.mark.parametrize(
    "write",
    [
        aperio,
        lambda path: aperio(path, "0,25"),
        lambda path: aperio(path, maker="Motic"),
        hamamatsu,
        leica,
        philips,
        ventana,
        pyramid(extratags=[text_tag(65000, "<Argos.Scan.Metadata/>")], **PER_CENTIMETRE),
        pyramid(software="MedScan v3", description="OverlapsXY= 0 0", resolution=(0.25, 0.25)),
    ],
    ids=[
        "Aperio",
        "a comma",
        "Motic",
        "Hamamatsu",
        "Leica",
        "Philips",
        "Ventana",
        "Argos",
        "Trestle",
    ],
)
def test_a_slide_is_one_pyramid_in_micrometres(tmp_path, write):
    source = open_source(write(tmp_path / "a.tif"))
    assert (source.names, source.rgb, source.geometry.pixel_size()) == (
        "YXC",
        True,
        "0.25 × 0.25 µm",
    )
    for level, expected in zip(source.levels, (TISSUE, HALF), strict=True):
        assert_array_equal(level, expected)


def test_a_label_opens_by_name_without_the_slides_pixel_size(tmp_path):
    path = aperio(tmp_path / "a.svs")
    assert titles_of(path) == ["Baseline"]
    assert open_source(path, "Thumbnail").geometry.pixel_size() == "1 × 1"


def test_an_aperio_slide_without_a_pixel_size(tmp_path):
    assert not open_source(aperio(tmp_path / "a.svs", "")).geometry.calibrated


def test_unscanned_glass_is_white(tmp_path):
    path = philips(tmp_path / "a.tif", iter([TISSUE[:16, :16]] + [None] * 23))
    expected = np.full_like(TISSUE, 255)
    expected[:16, :16] = TISSUE[:16, :16]
    assert_array_equal(open_source(path).read(), expected)
    with lazily():
        assert_array_equal(open_source(path).read(), expected)


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (lambda path: ventana(path, 24), "Ventana"),
        (pyramid(software="MedScan v3", description="OverlapsXY= 64 64 32 32"), "Trestle"),
    ],
)
def test_tiles_that_overlap_would_count_objects_twice(tmp_path, write, name):
    with pytest.raises(InputError, match=f"{name} slide whose tiles overlap. Export it stitched"):
        open_source(write(tmp_path / "a.tif"))


def test_a_qptiff_names_its_channels(tmp_path):
    texts = ["<Name>DAPI</Name>", "<Name>Opal 520</Name><Biomarker>CD8</Biomarker>"]
    start = '<?xml version="1.0" encoding="utf-16"?>'
    pages = [
        (TISSUE[..., c], {"description": f"{start}<QPI>{text}</QPI>", **TILED})
        for c, text in enumerate(texts)
    ]
    options = {"software": "PerkinElmer-QPI", **PER_CENTIMETRE}
    source = open_source(write_described(tmp_path / "a.qptiff", *pages, (PHOTO, {}), **options))
    assert (source.names, source.channel_names) == ("CYX", ("DAPI", "CD8"))
    assert source.geometry.pixel_size() == "0.25 × 0.25 µm"


def test_an_indica_slides_pages_are_channels(tmp_path):
    xml = '<indica><channel name="DAPI"/><channel name="CD8"/></indica>'
    pages = [(level[..., c], TILED) for level in (TISSUE, HALF) for c in range(2)]
    options = {"software": "IndicaLabsImageWriter v1", "description": xml, **PER_CENTIMETRE}
    source = open_source(write_described(tmp_path / "a.tif", *pages, **options))
    assert (source.names, source.channel_names) == ("CYX", ("DAPI", "CD8"))
    assert [level.shape for level in source.levels] == [(2, 64, 96), (2, 32, 48)]


def test_the_focal_planes_of_a_slide(tmp_path):
    texts = [f"Aperio Image Library\n|MPP = 0.25|OffsetZ = {z}" for z in (-1.5, 0, 1.5)]
    pages = [(TISSUE, {"description": text, **TILED}) for text in texts]
    path = write_described(tmp_path / "a.svs", pages[0], (PHOTO, {}), *pages[1:])
    assert tifffile.imread(path).shape == (3, *TISSUE.shape)
    assert open_source(path).geometry.pixel_size() == "1.5 × 0.25 × 0.25 µm"
