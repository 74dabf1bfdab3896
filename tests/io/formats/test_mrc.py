import mrcfile
import numpy as np
import psutil
import pytest

from napari_egsis import InputError
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source import image

VOLUME = np.arange(5 * 6 * 8, dtype=np.int16).reshape(5, 6, 8)


def write(path, pixels=VOLUME, size=(2, 3, 4), **header):
    with mrcfile.new(path, pixels, compression="gzip" if path.suffix == ".gz" else None) as file:
        file.set_extended_header(np.zeros(40, "V1"))
        for name, value in header.items():
            file.header[name] = value
        file.voxel_size = size
    return path


@pytest.mark.parametrize("name", ["a.mrc", "a.REC", "a.map.gz"])
@pytest.mark.parametrize("limit", [2**27, 0])
def test_a_volume_has_its_voxel_size_and_is_not_held_open(monkeypatch, tmp_path, name, limit):
    monkeypatch.setattr(image, "IN_MEMORY_BYTES", limit)
    source = open_source(write(tmp_path / name, VOLUME.astype(">i2"), nxstart=-2))
    np.testing.assert_array_equal(source.read(), VOLUME)
    assert (source.names, source.geometry.pixel_size()) == ("ZYX", "4 × 3 × 2 Å")
    assert (source.geometry["X"].origin, source.in_memory) == (-4, bool(limit))
    assert not [file for file in psutil.Process().open_files() if file.path.endswith(name)]


def test_the_header_says_which_axis_is_which(tmp_path):
    source = open_source(write(tmp_path / "a.map", mapc=3, mapr=1, maps=2)).arranged()
    np.testing.assert_array_equal(source.read(), VOLUME.transpose(2, 0, 1))
    assert source.geometry.pixel_size() == "4 × 3 × 2 Å"


@pytest.mark.parametrize(
    ("name", "header", "names", "stated"),
    [
        ("a.mrcs", {}, "TYX", True),
        ("a.st", {"ispg": 0}, "TYX", True),
        ("a.mrc", {"ispg": 0, "mz": 1}, "TYX", True),
        ("a.rec", {"ispg": 0}, "ZYX", True),
        ("a.mrc", {"ispg": 0, "nversion": 0}, "ZYX", False),
        ("a.mrc", {"ispg": 401, "mz": 1}, "TZYX", True),
    ],
)
def test_a_stack_of_images_is_no_volume(tmp_path, name, header, names, stated):
    source = open_source(write(tmp_path / name, **header))
    assert (source.names, source.geometry.stated) == (names, stated)


@pytest.mark.parametrize("size", [0, 1])
def test_a_placeholder_is_no_pixel_size(tmp_path, size):
    source = open_source(write(tmp_path / "a.mrc", VOLUME[0], size))
    assert (source.names, source.geometry.calibrated) == ("YX", False)


@pytest.mark.parametrize(("flags", "value"), [(0, 200), (1, -56)])
def test_imod_says_whether_bytes_have_a_sign(tmp_path, flags, value):
    content = bytearray(write(tmp_path / "a.mrc", np.full((4, 5), -56, np.int8)).read_bytes())
    content[152:157], content[208:216] = b"IMOD" + bytes([flags]), bytes(8)
    (tmp_path / "a.mrc").write_bytes(content)
    assert (open_source(tmp_path / "a.mrc").read() == value).all()


def test_what_cannot_be_read_is_named(tmp_path):
    (tmp_path / "cut.mrc").write_bytes(write(tmp_path / "a.mrc").read_bytes()[:-2])
    (tmp_path / "linker.map").write_text("Memory map\n" * 200)
    write(tmp_path / "fft.mrc", VOLUME.astype(np.complex64))
    said = {"cut.mrc": "ends before", "linker.map": "no MRC header", "fft.mrc": "complex numbers"}
    for name, cause in said.items():
        with pytest.raises(InputError, match=cause):
            open_source(tmp_path / name)


def test_a_crystals_oblique_cell_is_refused(tmp_path):
    with mrcfile.new(tmp_path / "a.map", np.zeros((3, 4, 5), np.float32)) as file:
        file.header.cellb.beta = 94.3
    with pytest.raises(InputError, match="not 90°"):
        open_source(tmp_path / "a.map")
