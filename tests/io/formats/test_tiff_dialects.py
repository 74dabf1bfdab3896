"""The TIFFs of microscopes, plate readers and cameras keep their axes, channels and sizes."""

import struct

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from napari_egsis import InputError
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.image import lazily
from tests.io.formats.tiff_files import (
    bytes_tag,
    numbered,
    text_tag,
    times_of,
    titles_of,
    write_described,
    write_lsm,
    write_metaseries,
    write_pages,
    write_stk,
)

STACK = numbered(6, 6, 8)
VOXEL = {"VoxelSizeX": 2e-7, "VoxelSizeY": 2e-7, "VoxelSizeZ": 1.5e-6}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def write_stack(path, pixels=STACK, **options):
    return write_described(path, *((plane, {}) for plane in pixels), **options)


def test_lsm_tiles_and_positions_are_series(path):
    pixels = numbered(2, 2, 3, 4, 3, 6, 8)
    names = ("Ch1", "Ch2", "T PMT")
    write_lsm(path, pixels, "MPTZCYX", (900, 902, 909), names, TimeIntervall=1, **VOXEL)
    assert titles_of(path) == [f"tile {m} position {p}" for m, p in np.ndindex(2, 2)]
    source = open_source(path, "tile 1 position 0")
    assert (source.names, source.channel_names, source.rgb) == ("TZCYX", names, False)
    assert (source.geometry.pixel_size(), times_of(source)) == ("1.5 × 0.2 × 0.2 µm", [0, 2, 9])
    assert_array_equal(source.read(), pixels[1, 0])


def test_an_lsm_section_has_the_step_of_z(path):
    source = open_source(write_lsm(path, STACK[:3], "CZX", **VOXEL)).squeezed()
    assert (source.shape, source.names[0]) == ((3, 6, 8), "C")
    assert source.geometry.pixel_size() == "1.5 × 0.2 µm"


def test_what_the_planes_of_an_stk_are(path):
    midnight = 86_399_000 + np.array([0, 500, 2000, 2500, 9000, 9500])
    source = open_source(write_stk(path, STACK, midnight, step=2))
    assert (source.names, source.geometry.pixel_size()) == ("ZYX", "2 × 0.25 × 0.25 µm")
    assert times_of(open_source(write_stk(path, STACK, midnight))) == [0, 0.5, 2, 2.5, 9, 9.5]
    with lazily():
        source = open_source(write_stk(path, STACK, midnight, wavelengths=[488, 561] * 3))
    assert (source.names, source.channel_names) == ("TCYX", ("488 nm", "561 nm"))
    assert times_of(source) == [0, 2, 9]
    assert_array_equal(source.read(), STACK.reshape(3, 2, 6, 8))


def test_pages_that_each_have_an_stks_tags_are_all_read(path):
    source = open_source(write_stk(path, STACK[:1], [0], pages=3))
    assert (source.shape, source.geometry["X"].step) == ((3, 6, 8), 0.25)
    assert not source.geometry.stated


def test_a_metaseries_that_describes_only_its_first_page(path):
    metaseries(path, channels="a")
    tifffile.imwrite(path, STACK[1], append="force", metadata=None)
    source = open_source(path)
    assert (source.shape, source.geometry["X"].step) == ((2, 6, 8), 0.5)
    assert not source.geometry.stated


def test_the_step_of_z_alone_is_no_pixel_size(path):
    source = open_source(write_stk(path, STACK, np.arange(6), step=2, unit=b"pixel"))
    assert (source.names, source.geometry.calibrated) == ("ZYX", False)


def metaseries(path, heights=(5,) * 6, channels="a" * 6, sites="s" * 6):
    planes = [
        {
            "z-position": z,
            "_IllumSetting_": channel,
            "stage-label": site,
            "acquisition-time-local": f"19700101 00:01:{n * n:02}.250",
        }
        for n, (z, channel, site) in enumerate(zip(heights, channels, sites, strict=False))
    ]
    return write_metaseries(path, STACK[: len(planes)], planes)


@pytest.mark.parametrize(
    ("planes", "names", "shape"),
    [
        ({}, "TYX", (6,)),
        ({"heights": (5, 5.02, 5.04, 5.06, 5.08, 5.1)}, "TYX", (6,)),
        ({"heights": (5, 5.3, 5.1, 4.6, 5.2, 5.3)}, "TYX", (6,)),
        ({"heights": (5, 7.02, 9, 11, 12.98, 15)}, "ZYX", (6,)),
        ({"heights": (9, 7, 5) * 2}, "TZYX", (2, 3)),
        ({"heights": (5, 5, 7, 7, 9, 9), "channels": "ab" * 3}, "ZCYX", (3, 2)),
    ],
)
def test_what_the_pages_of_a_metaseries_are(path, planes, names, shape):
    source = open_source(metaseries(path, **planes))
    assert (source.names, source.geometry.stated, source.assumptions) == (names, True, ())
    assert source.geometry.pixel_size() == "2 × " * ("Z" in names) + "0.5 × 0.5 µm"
    assert_array_equal(source.read(), STACK.reshape(*shape, 6, 8))


def test_the_positions_of_a_metaseries(path):
    assert titles_of(metaseries(path, sites=["A01", "B01"] * 3)) == ["A01", "B01"]
    assert times_of(open_source(path, "A01")) == [0, 4, 16]
    with pytest.raises(InputError, match=r"MetaMorph stack .* channel in no regular order"):
        open_source(metaseries(path, channels="aababb"))


def test_one_plane_of_an_imagexpress_plate(path):
    source = open_source(metaseries(path, channels=["DAPI &amp; more"]))
    assert (source.channel_names, source.acquired, source.height) == (("DAPI & more",), 60.25, 5)
    assert not open_source(write_metaseries(path, STACK[:1], [{}], "off")).geometry.calibrated


HARMONY = (
    "<ChannelName>DAPI</ChannelName><ImageResolutionX>1.2E-06</ImageResolutionX>"
    "<ImageResolutionY>1.2E-06</ImageResolutionY>"
)
FIELD = (
    "<URL>a.tif</URL><ChannelID>1</ChannelID><PositionZ>2E-05</PositionZ>"
    "<AbsTime>1970-01-01T01:01:00.5+01:00</AbsTime>"
)


@pytest.mark.parametrize(
    ("name", "index"),
    [
        ("Index.idx.xml", f"<Images><Image>{FIELD}{HARMONY}</Image></Images>"),
        ("Index.xml", f'<Map><Entry ChannelID="1">{HARMONY}</Entry></Map><Image>{FIELD}</Image>'),
    ],
)
def test_an_operettas_pixel_size_is_in_its_index_and_not_its_tags(path, name, index):
    tags = [bytes_tag(65500, b"<TiffImageDescription/>")]
    write_stack(path, STACK[:1], resolution=(1550, 1550), resolutionunit=3, extratags=tags)
    source = open_source(path)
    assert not source.geometry.calibrated
    assert "Index.idx.xml" in source.assumptions[0]
    path.with_name(name).write_text(f'<Data xmlns="harmony">{index}</Data>')
    source = open_source(path)
    assert (source.geometry.pixel_size(), source.channel_names) == ("1.2 × 1.2 µm", ("DAPI",))
    assert (source.acquired, source.height) == (60.5, 20)


def test_a_cellvoyagers_pixel_size_is_in_its_index(path):
    root = '<b:Root xmlns:b="yokogawa">{}</b:Root>'
    record = '<b:MeasurementRecord b:Ch="2" b:Z="3" b:Time="1970-01-01T00:01:00Z">a.tif'
    channel = '<b:MeasurementChannel b:Ch="{0}" b:HorizontalPixelDimension="{0}" '
    channel += 'b:VerticalPixelDimension="{0}"/>'
    path.with_name("MeasurementData.mlf").write_text(root.format(f"{record}</b:MeasurementRecord>"))
    path.with_name("MeasurementDetail.mrf").write_text(
        root.format("".join(map(channel.format, "12")))
    )
    source = open_source(write_stack(path, STACK[:1]))
    assert (source.geometry.pixel_size(), source.acquired, source.height) == ("2 × 2 µm", 60, 3)
    assert not open_source(write_stack(path.with_name("b.tif"), STACK[:1])).geometry.calibrated


def scanimage(path, **stack):
    lines = [f"SI.hStackManager.{key} = {value}" for key, value in stack.items()]
    lines += ["SI.hChannels.channelSave = [1;3]", "SI.hStackManager.stackZStepSize = 5"]
    lines += ["SI.hMotors.enable = false", "SI.hRoiManager.imagingFovUm = [-4 -6;4 -6;4 6;-4 6]"]
    pages = [
        (plane, {"description": f"frameTimestamps_sec = {(n // 2) ** 2}\n"})
        for n, plane in enumerate(numbered(12, 6, 8))
    ]
    return write_described(path, *pages, software="\n".join(lines), bigtiff=True)


@pytest.mark.parametrize(
    ("stack", "names", "times"),
    [
        ({"enable": "false", "numSlices": 3, "framesPerSlice": 2}, "TCYX", [0, 1, 4, 9, 16, 25]),
        ({"numSlices": 1, "framesPerSlice": "Inf"}, "TCYX", [0, 1, 4, 9, 16, 25]),
        ({"enable": "true", "actualNumSlices": 3, "framesPerSlice": 1}, "TZCYX", [0, 9]),
        ({"numSlices": 3, "framesPerSlice": 2}, "ZTCYX", [0, 1]),
    ],
)
def test_what_the_pages_of_scanimage_are(path, stack, names, times):
    source = open_source(scanimage(path, **stack))
    assert (source.names, source.channel_names) == (names, ("Channel 1", "Channel 3"))
    assert source.geometry.pixel_size() == "5 × " * ("Z" in names) + "2 × 1 µm"
    assert times_of(source) == times


def test_scanimages_flyback_frames_are_no_slices(path):
    with pytest.raises(InputError, match="ScanImage recording with flyback frames"):
        open_source(scanimage(path, numSlices=2, numFramesPerVolumeWithFlyback=3))


def test_fluoview(path):
    header = np.zeros((), tifffile.TIFF.MM_HEADER)
    listed = [("X", 8, 0.5, "um"), ("Y", 6, 0.5, "um"), ("XY", 2, 0, ""), ("Time", 3, 250, "ms")]
    for i, (name, count, step, unit) in enumerate(listed + [("", 1, 0, "")] * 6):
        header["Dimensions"][i] = name, count, 0, step, unit
    write_stack(path, extratags=[bytes_tag(34361, header.tobytes()), bytes_tag(34362, bytes(64))])
    source = open_source(path, "position 1")
    assert (source.geometry.pixel_size(), times_of(source)) == ("0.5 × 0.5 µm", [0, 0.25, 0.5])
    assert_array_equal(source.read(), STACK[1::2])


def nih_header():
    header = np.zeros((), tifffile.TIFF.NIH_IMAGE_HEADER)
    header["XScale"], header["UnitsID"] = 4, 1
    return header.tobytes()


def geokeys(unit):
    return [(33550, "d", 3, (30, 30, 0)), (34735, "H", 8, (1, 1, 0, 1, 3076, 0, 1, unit))]


@pytest.mark.parametrize(
    ("options", "size"),
    [
        (
            {"extratags": [text_tag(34682, "[Scan]\nPixelWidth=2e-7\nPixelHeight=3e-7")]},
            "0.3 × 0.2 µm",
        ),
        ({"extratags": [text_tag(34118, "0\n0\n0\n1e-09\n")]}, "0.128 × 0.128 µm"),
        ({"extratags": [bytes_tag(43314, nih_header())]}, "0.25 × 0.25 µm"),
        (
            {"software": "TVX TIFF", "description": "# Pixel_size 172e-6 m x 172e-6 m"},
            "172 × 172 µm",
        ),
        ({"extratags": geokeys(9001)}, "30 × 30 m"),
        ({"extratags": geokeys(9102)}, "1 × 1"),
    ],
    ids=["FEI", "Zeiss SEM", "NIH Image", "Pilatus", "a map", "a map in degrees"],
)
def test_the_pixel_size_of_a_plane(path, options, size):
    source = open_source(write_stack(path, STACK[:1], resolution=(96, 96), **options))
    assert source.geometry.pixel_size() == size


@pytest.mark.parametrize(("exponent", "size"), [(-6, "1 × 1 µm"), (0, "1 × 1")])
def test_olympus_sis(path, exponent, size):
    header = struct.pack("<4s54xHhhI10xhdd84x", b"SIS0", 1, 1, 1, 76, exponent, 1, 1)
    write_pages(path, [(STACK[:1], {33560: (4, 1, struct.pack("<I", 8))})], header)
    assert open_source(path).geometry.pixel_size() == size


def test_a_cameras_pages_are_frames_and_a_microarrays_are_channels(path):
    assert open_source(write_stack(path, software="EPICS areaDetector")).names == "TYX"
    pages = [
        (plane, {"extratags": [text_tag(285, dye), bytes_tag(37701, b"0")]})
        for plane, dye in zip(STACK, ("Red", "Green"), strict=False)
    ]
    assert open_source(write_described(path, *pages)).channel_names == ("Red", "Green")


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"extratags": [(50706, "B", 4, b"\1\4\0\0")]}, "raw photograph"),
        ({"description": "FLIMimage parameters\nState.Acq.nChannels = 1;"}, "FLIMage file"),
        ({"bigtiff": True, "extratags": [(65001, 7, 21, b"<metadata></metadata>")]}, "EER file"),
    ],
)
def test_what_holds_no_image_to_segment_is_refused_by_name(path, options, name):
    with pytest.raises(InputError, match=name):
        open_source(write_stack(path, STACK[:1], **options))


@pytest.mark.parametrize(("axes", "word"), [("PZYX", "position"), ("MZYX", "tile")])
def test_another_axis_that_tifffile_was_told_of_is_never_slices(path, axes, word):
    tifffile.imwrite(path, STACK.reshape(3, 2, 6, 8), metadata={"axes": axes})
    assert titles_of(path) == [f"{word} {n}" for n in range(3)]
    assert_array_equal(open_source(path, "2").read(), STACK[4:])


def test_wavelengths_are_channels(path):
    tifffile.imwrite(path, STACK, metadata={"axes": "EYX"})
    assert open_source(path).names == "CYX"


@pytest.mark.parametrize(
    ("per_unit", "options", "calibrated"),
    [
        *((n, {"resolutionunit": "centimeter"}, False) for n in (0.01, 1, 38, 100, 118.11, 472.44)),
        (11.811, {"resolutionunit": "millimeter"}, False),
        (500, {"resolutionunit": "centimeter"}, True),
        (300, {"imagej": True, "metadata": {"unit": "inch"}}, False),
        (118.11, {"imagej": True, "metadata": {"unit": "cm"}}, False),
        (72, {"imagej": True, "resolutionunit": "inch"}, False),
        (41.5, {"imagej": True, "metadata": {"unit": "cm"}}, True),
    ],
)
def test_a_printers_resolution_in_any_unit(path, per_unit, options, calibrated):
    tifffile.imwrite(path, STACK[0], resolution=(per_unit, per_unit), **options)
    assert open_source(path).geometry.calibrated == calibrated
