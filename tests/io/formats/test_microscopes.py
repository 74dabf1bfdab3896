import gc
import re
import sys

import dask.array
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from napari_egsis.errors import InputError
from napari_egsis.extras import install_command
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source import image
from napari_egsis.io.source.image import SeveralSeriesError
from napari_egsis.io.source.sections import as_stored
from tests.io.formats.microscope_files import (
    add_czi_dimensions,
    add_czi_time_stamps,
    czi_blocks,
    lif_image,
    phases_loop,
    position_loop,
    time_loop,
    write_czi,
    write_lif,
    write_nd2,
    z_loop,
)
from tests.io.formats.tiff_files import numbered, times_of

LIBRARIES = {"nd2": "nd2", "lif": "liffile", "czi": "pylibCZIrw.czi"}
MICRON, SECOND, UNKNOWN = "micrometer", "second", (None, None)


def path_for(kind, folder):
    pytest.importorskip(LIBRARIES[kind])
    return folder / f"Zellen µ.{kind}"


@pytest.fixture
def nd2(tmp_path):
    return path_for("nd2", tmp_path)


@pytest.fixture
def lif(tmp_path):
    return path_for("lif", tmp_path)


@pytest.fixture
def czi(tmp_path):
    return path_for("czi", tmp_path)


@pytest.fixture(params=LIBRARIES)
def stack(request, tmp_path):
    """A file of each kind, and its pixels as Z, C, Y, X."""
    path, pixels = path_for(request.param, tmp_path), numbered(3, 2, 20, 30)
    if request.param == "nd2":
        write_nd2(path, np.moveaxis(pixels, 1, -1).copy(), [z_loop(3, 0.0)], ("", ""))
    elif request.param == "lif":
        write_lif(path, lif_image("stack", pixels, "ZCYX"))
    else:
        write_czi(path, czi_blocks(pixels, "ZC"))
    return path, pixels


def check(source, names, pixels, *, rgb=False):
    assert (source.names, source.rgb) == (names, rgb)
    assert_array_equal(source.read(), pixels, strict=True)
    assert all(axis.stated and axis.origin == 0 for axis in source.geometry.axes)


def steps(source):
    return [(axis.step, axis.unit) for axis in source.geometry.axes if axis.name != "C"]


def series_of(path):
    with pytest.raises(SeveralSeriesError, match="Choose one with --series") as caught:
        open_source(path)
    return caught.value.names


def is_open(path):
    process = pytest.importorskip("psutil").Process()
    mapped = process.memory_maps() if hasattr(process, "memory_maps") else []
    return str(path) in [entry.path for entry in (*process.open_files(), *mapped)]


@pytest.mark.parametrize("packed", [False, True])
def test_nd2_has_its_values_axes_sizes_and_channels(nd2, packed):
    pixels, loops = numbered(2, 3, 4, 5, 2), [time_loop(2, 1500.0), z_loop(3, -2.0)]
    source = open_source(write_nd2(nd2, pixels, loops, ("DAPI", "GFP"), 0.25, packed=packed))
    check(source, "TZCYX", np.moveaxis(pixels, -1, 2))
    assert steps(source) == [(1.5, SECOND), (2, MICRON), (0.25, MICRON), (0.25, MICRON)]
    assert (source.channel_names, source.assumptions) == (("DAPI", "GFP"), ())


@pytest.mark.parametrize(
    ("loop", "step"),
    [
        (time_loop(4, 100.0, measured=250.0), (0.25, SECOND)),
        (time_loop(4, 0.0), UNKNOWN),
        (phases_loop(time_loop(4, 500.0)), (0.5, SECOND)),
        (phases_loop(time_loop(2, 500.0), time_loop(2, 9000.0)), UNKNOWN),
    ],
)
def test_nd2_has_a_time_step_only_if_it_has_one_phase(nd2, loop, step):
    source = open_source(write_nd2(nd2, numbered(4, 3, 5, 1), [loop]))
    assert steps(source) == [step, UNKNOWN, UNKNOWN]


def test_nd2_positions_are_series(nd2):
    pixels = numbered(2, 3, 2, 4, 5, 1)
    write_nd2(nd2, pixels, [time_loop(2, 1.0), position_loop("A1", "", "B2"), z_loop(2, 1.0)])
    assert series_of(nd2) == ["0: A1", "1: position 1", "2: B2"]
    for i, series in enumerate(["A1", "1", "B2"]):
        check(open_source(nd2, series), "TZYX", pixels[:, i, ..., 0])


def test_nd2_colors_are_stored_blue_first(nd2):
    pixels = numbered(4, 5, 3, dtype=np.uint8)
    check(open_source(write_nd2(nd2, pixels)), "YXC", pixels[..., ::-1], rgb=True)


def test_nd2_with_two_color_channels_has_six_channels(nd2):
    pixels = numbered(5, 4, 6, dtype=np.uint8)
    source = open_source(write_nd2(nd2, pixels, channels=("a", "b")))
    check(source, "CYX", np.moveaxis(pixels, -1, 0)[[2, 1, 0, 5, 4, 3]])
    assert source.channel_names == ("a red", "a green", "a blue", "b red", "b green", "b blue")


def test_nd2_that_the_library_would_misread_is_refused(nd2):
    write_nd2(nd2, numbered(4, 5, 6, dtype=np.uint8), channels=("a", "b"))
    with pytest.raises(InputError, match="several color channels in padded rows"):
        open_source(nd2)


def test_nd2_that_was_stopped_early_says_so(nd2):
    pixels = numbered(3, 4, 6, 1)
    source = open_source(write_nd2(nd2, pixels, [time_loop(3, 1.0)], stored=2))
    pixels[2] = 0
    check(source, "TYX", pixels[..., 0])
    assert "2 of its 3 frames" in source.assumptions[0]


@pytest.mark.parametrize("axes", ["TZCYX", "TCZYX", "CTZYX", "TYCZX"])
def test_lif_has_its_values_axes_sizes_and_channels(lif, axes):
    counts = {"T": 3, "C": 2, "Z": 4, "Y": 5, "X": 6}
    pixels = numbered(*map(counts.get, axes))
    lengths = {"T": (3, "s"), "Z": (-6e-6, "m"), "Y": (2e-6, "m"), "X": (1.25e-6, "m")}
    write_lif(lif, lif_image("cells", pixels, axes, lengths, dyes=("Leica/DAPI", "EGFP")))
    source = open_source(lif)
    check(source, axes, pixels)
    sizes = {"T": (1.5, SECOND), "Z": (2, MICRON), "Y": (0.5, MICRON), "X": (0.25, MICRON)}
    assert steps(source) == [sizes[name] for name in axes if name != "C"]
    assert source.channel_names == ("DAPI", "EGFP")
    assert_array_equal(sys.modules["liffile"].imread(lif), pixels)


def test_lif_images_tiles_and_angles_are_series(lif):
    plane, tiles = numbered(4, 5, dtype=np.float32), numbered(2, 3, 2, 4, 5)
    images = [lif_image("twin", plane + i, "YX") for i in range(2)]
    write_lif(lif, *images, lif_image("day 1/scan", tiles, "MZAYX"))
    scans = [f"day 1/scan tile {m} angle {a}" for m, a in np.ndindex(2, 2)]
    assert series_of(lif) == [f"{i}: {name}" for i, name in enumerate(["twin", "twin", *scans])]
    for i in range(2):
        check(open_source(lif, str(i)), "YX", plane + i)
    for name, (m, a) in zip(scans, np.ndindex(2, 2), strict=True):
        check(open_source(lif, name), "ZYX", tiles[m, :, a])


@pytest.mark.parametrize(("tags", "padding"), [((3, 2, 1), 0), ((3, 2, 1), 3), ((1, 2, 3), 0)])
def test_lif_colors_are_red_first(lif, tags, padding):
    pixels = numbered(4, 5, 3, dtype=np.uint8)
    write_lif(lif, lif_image("slide", pixels, "YXC", tags=tags, padding=padding))
    check(open_source(lif), "YXC", pixels[..., np.argsort(tags)], rgb=True)
    if not padding:
        assert_array_equal(sys.modules["liffile"].imread(lif), pixels[..., np.argsort(tags)])


def test_lif_section_along_z_is_one_row_high(lif):
    pixels = numbered(4, 2, 5)
    source = open_source(write_lif(lif, lif_image("section", pixels, "ZCX")))
    check(as_stored(source), "ZCYX", pixels[:, :, np.newaxis])


def test_lif_without_images_says_so(lif):
    with pytest.raises(InputError, match="It holds no image"):
        open_source(write_lif(lif))


@pytest.mark.parametrize("compression", [None, "zstd0:", "zstd1:"])
def test_czi_has_its_values_axes_sizes_and_channels(czi, compression):
    pixels, names = numbered(2, 3, 2, 4, 5), {0: "DAPI", 1: "GFP"}
    sizes = {"scale_z": 2e-6, "scale_y": 5e-7, "scale_x": 2.5e-7}
    write_czi(czi, czi_blocks(pixels, "TZC", (-7, 90)), compression, channel_names=names, **sizes)
    interval = "<Interval><Start>0</Start><Increment>1.5</Increment></Interval>"
    add_czi_dimensions(czi, f"<T><Positions>{interval}</Positions></T>")
    source = open_source(czi)
    check(source, "TZCYX", pixels)
    assert steps(source) == [(1.5, SECOND), (2, MICRON), (0.5, MICRON), (0.25, MICRON)]
    assert source.channel_names == ("DAPI", "GFP")


def test_czi_scenes_are_series_of_their_own_shapes(czi):
    first, second = numbered(3, 4, 5), numbered(2, 6, 7) + 100
    write_czi(czi, czi_blocks(first, "Z", S=0) + czi_blocks(second, "Z", (2, 1), S=1))
    add_czi_dimensions(czi, '<S><Scenes><Scene Index="1" Name="B2"/></Scenes></S>')
    assert series_of(czi) == ["0: scene 0", "1: B2"]
    check(open_source(czi, "0"), "ZYX", first)
    check(open_source(czi, "B2"), "ZYX", second)


def test_czi_angles_and_phases_are_series(czi):
    pixels = numbered(2, 2, 4, 5, dtype=np.float32)
    write_czi(czi, czi_blocks(pixels, "RH", S=0))
    names = [f"angle {r} phase {h}" for r, h in np.ndindex(2, 2)]
    assert series_of(czi) == [f"{i}: {name}" for i, name in enumerate(names)]
    for name, plane in zip(names, pixels.reshape(4, 4, 5), strict=True):
        check(open_source(czi, name), "YX", plane)


def test_czi_planes_need_not_be_counted_from_zero(czi):
    pixels = numbered(2, 4, 5)
    write_czi(czi, [(plane, {"T": 3, "Z": 5 + z}, (0, 0)) for z, plane in enumerate(pixels)])
    check(open_source(czi), "ZYX", pixels)


def test_czi_tiles_are_put_in_their_places(czi):
    pixels = numbered(4, 10)
    write_czi(czi, [(pixels[:, x : x + 6], {}, (x, 0)) for x in (0, 4)])
    check(open_source(czi), "YX", pixels)


def test_czi_colors_are_stored_blue_first(czi):
    pixels = numbered(2, 4, 5, 3, dtype=np.uint8)
    check(open_source(write_czi(czi, czi_blocks(pixels, "Z"))), "ZYXC", pixels[..., ::-1], rgb=True)


def test_czi_channels_of_different_types_keep_their_values(czi):
    colors, gray = numbered(4, 5, 3, dtype=np.uint8), numbered(4, 5) + 1000
    blocks = czi_blocks(colors, "", C=0) + czi_blocks(gray, "", C=1)
    source = open_source(write_czi(czi, blocks, channel_names={0: "bright", 1: "GFP"}))
    check(source, "CYX", np.stack([*np.moveaxis(colors, -1, 0)[::-1], gray]))
    assert source.channel_names == ("bright red", "bright green", "bright blue", "GFP")


def test_what_a_file_does_not_say_is_unknown(stack):
    source = open_source(stack[0])
    assert steps(source) == [UNKNOWN] * 3
    assert source.channel_names == ()


def test_a_small_file_is_read_and_closed(stack):
    path, pixels = stack
    source = open_source(path)
    assert type(source.levels[0]) is np.ndarray
    assert not is_open(path)
    path.write_bytes(b"")
    check(source, "ZCYX", pixels)


def test_a_large_file_is_read_when_needed_and_closed_with_its_source(stack, monkeypatch):
    monkeypatch.setattr(image, "IN_MEMORY_BYTES", 100)
    for reader in ("nd2", "czi"):
        monkeypatch.setattr(f"napari_egsis.io.formats.microscopes.{reader}.TILE", 16)
    path, pixels = stack
    source = open_source(path)
    gc.collect()
    assert isinstance(source.levels[0], dask.array.Array)
    check(source, "ZCYX", pixels)
    assert_array_equal(source.levels[0][2, 1, 3:19:2, :13:-1], pixels[2, 1, 3:19:2, :13:-1])
    assert path.suffix == ".czi" or not is_open(path)
    del source
    gc.collect()
    assert not is_open(path)


def test_each_position_of_an_nd2_has_its_measured_times(nd2):
    loops = [time_loop(3, 1000.0), position_loop("a", "b"), z_loop(2, 1.0)]
    stamps = np.add.outer([[400, 900], [1400, 2400], [61400, 70900]], [0, 50])
    write_nd2(nd2, numbered(3, 2, 2, 4, 6, 1), loops, stamps=stamps)
    assert [times_of(open_source(nd2, name)) for name in "ab"] == [[0, 1, 61], [0, 1.5, 70]]


def test_each_tile_of_a_lif_has_its_measured_times(lif):
    stamps = np.add.outer([[0, 1, 61], [0.5, 2, 70.5]], [0, 0.25])
    pixels = numbered(2, 3, 2, 4, 6)
    write_lif(lif, lif_image("a", pixels, "MTCYX", {"T": (61, "s")}, stamps=stamps))
    assert [times_of(open_source(lif, tile)) for tile in "01"] == [[0, 1, 61], [0, 1.5, 70]]


def test_the_times_of_a_czi_come_from_its_most_exact_source(czi):
    write_czi(czi, czi_blocks(numbered(3, 2, 4, 6), "TZ")[::-1])
    add_czi_dimensions(czi, "<T><Positions><List><Offsets>0 5 20</Offsets></List></Positions></T>")
    assert times_of(open_source(czi)) == [0, 5, 20]
    add_czi_time_stamps(czi, [100, 106, 121])
    assert times_of(open_source(czi)) == [0, 6, 21]
    seconds = iter([39, 32, 25, 17, 11, 10])

    def stamped(tag):
        stamp = f"<AcquisitionTime>2020-01-01T00:00:{next(seconds)}Z</AcquisitionTime>"
        return stamp.encode().ljust(len(tag[0]))

    czi.write_bytes(re.sub(rb"<RetilingId>.*?</RetilingId>", stamped, czi.read_bytes()))
    assert times_of(open_source(czi)) == [0, 7, 22]


def test_a_series_that_is_not_there_is_refused(stack):
    with pytest.raises(SeveralSeriesError, match="It has no series '1'"):
        open_source(stack[0], "1")


@pytest.mark.parametrize("kept", [0, 0.05, 0.5, 0.9])
def test_a_truncated_file_is_named(stack, kept):
    path, content = stack[0], stack[0].read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match=r"It may be (damaged|truncated)") as caught:
        open_source(path)
    assert str(caught.value).startswith(f"{path} cannot be read as an image: ")


@pytest.mark.parametrize("kind", LIBRARIES)
def test_a_missing_library_names_the_extra(kind, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, LIBRARIES[kind], None)
    (path := tmp_path / f"cells.{kind}").touch()
    with pytest.raises(InputError) as caught:
        open_source(path)
    limit = ", on Python 3.13 or older, and not on an Intel Mac or Windows on Arm" * (kind == "czi")
    assert str(caught.value) == (
        f"{path}: Reading {kind.upper()} needs the 'microscopes' extra{limit}. "
        f"To install it, run: {install_command('microscopes')}"
    )
