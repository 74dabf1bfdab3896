import numpy as np
import pytest
import zarr

from napari_egsis import InputError
from napari_egsis.io.formats.endings import open_source
from tests.support import write_ome_zarr

PIXELS = np.arange(2 * 4 * 16 * 24, dtype=np.uint16).reshape(2, 4, 16, 24)


def describe(path, version, **ome):
    group = zarr.open_group(path, mode="a", zarr_format=2 if version == "0.4" else 3)
    group.attrs.update(ome if version == "0.4" else {"ome": ome | {"version": version}})


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_an_image_from_another_library(tmp_path, version):
    source = open_source(write_ome_zarr(tmp_path / "a.ome.zarr", PIXELS, "czyx", version))
    np.testing.assert_array_equal(source.read(), PIXELS)
    assert (source.names, source.geometry.pixel_size()) == ("CZYX", "2 × 0.5 × 0.5 µm")
    assert source.geometry["X"].origin == 7
    assert source.levels[1].shape[-2:] == (8, 12)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_a_plates_fields_are_its_series(tmp_path, version):
    plate = tmp_path / "plate.zarr"
    describe(plate, version, plate={"wells": [{"path": "A/1"}, {"path": "B/3"}]})
    for n, well in enumerate(("A/1", "B/3")):
        describe(plate / well[0], version)
        describe(plate / well, version, well={"images": [{"path": "0"}]})
        write_ome_zarr(plate / well / "0", PIXELS[n], "zyx", version)
    with pytest.raises(InputError, match="0: A/1/0; 1: B/3/0"):
        open_source(plate)
    for source in (
        open_source(plate, "B/3/0"),
        open_source(plate / "B/3"),
        open_source(plate, "1"),
    ):
        np.testing.assert_array_equal(source.read(), PIXELS[1])


def test_a_transform_of_all_levels_comes_after_a_levels_own(tmp_path):
    zarr.open_group(tmp_path / "a.zarr").create_array("0", shape=(4, 5), dtype="u1")
    own = [{"type": "scale", "scale": [2, 3]}, {"type": "translation", "translation": [1, 1]}]
    multiscales = {
        "axes": [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"],
        "datasets": [{"path": "0", "coordinateTransformations": own}],
        "coordinateTransformations": [{"type": "scale", "scale": [10, 100]}],
    }
    describe(tmp_path / "a.zarr", "0.5", multiscales=[multiscales])
    axes = open_source(tmp_path / "a.zarr").geometry.axes
    assert [(axis.step, axis.origin) for axis in axes] == [(20, 10), (300, 100)]


def test_a_plain_array(tmp_path):
    zarr.save_array(tmp_path / "a.zarr", PIXELS[0])
    source = open_source(tmp_path / "a.zarr")
    assert (source.names, source.geometry["Z"].stated) == ("ZYX", False)


def test_a_folder_without_an_image(tmp_path):
    with pytest.raises(InputError, match="no Zarr"):
        open_source(tmp_path)
    zarr.open_group(tmp_path / "a.zarr")
    with pytest.raises(InputError, match="holds no OME-Zarr image"):
        open_source(tmp_path / "a.zarr")
