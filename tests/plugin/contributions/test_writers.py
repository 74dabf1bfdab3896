"""napari gives these writers every Labels layer, so they must do no worse than its own."""

import dask.array
import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from napari.layers import Labels

from napari_egsis.io.formats.endings import open_source
from napari_egsis.plugin.layers.notes import noted
from tests.support import read_labels


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.uint32, np.int32, np.int64])
@pytest.mark.parametrize("shape", [(5, 6), (3, 1, 5, 6), (5, 6, 3), (2, 2, 2, 2, 2, 5, 6)])
@pytest.mark.parametrize("options", [{}, {"units": "um"}])
def test_any_layer_reopens_as_the_labels_that_it_was(tmp_path, dtype, shape, options):
    data = np.random.default_rng(0).integers(-1, 3, shape).astype(dtype)
    Labels(data, **options).save(str(tmp_path / "a.tif"), "napari-egsis")
    (layer,) = ViewerModel().open(tmp_path / "a.tif")
    assert isinstance(layer, Labels)
    np.testing.assert_array_equal(layer.data, data, strict=data.itemsize >= 4)


def test_a_layer_past_the_segmenters_limit_is_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_egsis.engine.image.layout.MAX_PIXELS", 10)
    levels = [dask.array.ones((n, n), dtype=np.uint32) for n in (40, 20)]
    Labels(levels).save(str(tmp_path / "a.tif"), "napari-egsis")
    assert tifffile.imread(tmp_path / "a.tif").sum() == 1600


def test_a_layers_own_calibration_is_written(tmp_path):
    layer = Labels(np.ones((2, 5, 6), int), scale=(3, 0.5, 0.5), units=("s", "um", "um"))
    layer.save(str(tmp_path / "a.tif"), "napari-egsis")
    geometry = open_source(tmp_path / "a.tif").geometry
    assert (geometry.names, geometry["T"].step) == ("TYX", 3)
    assert geometry.pixel_size() == "0.5 × 0.5 µm"


def test_a_refusal_is_not_swallowed(tmp_path):
    with pytest.raises(OSError, match="cannot hold 3D labels"):
        Labels(np.ones((2, 5, 6), int)).save(str(tmp_path / "a.png"))


@pytest.mark.parametrize("role", ["result", "truth", None])
@pytest.mark.parametrize("erased", [0, 1, 30])
def test_erasing_in_a_result_does_not_fill_its_mask(scene, tmp_path, role, erased):
    labels = scene.truth.copy()
    labels[0, :erased] = 0
    Labels(labels, metadata=noted(role) if role else {}).save(str(tmp_path / "a.mask.png"))
    np.testing.assert_array_equal(read_labels(tmp_path / "a.mask.png") == 255, scene.truth == 2)


@pytest.mark.parametrize("role", ["kept", None])
def test_the_first_instance_is_in_its_mask(tmp_path, role):
    labels = np.pad([[1] * 60 + [2]] * 60, 1 if role is None else (0, 1))
    Labels(labels, metadata=noted(role) if role else {}).save(str(tmp_path / "a.mask.png"))
    np.testing.assert_array_equal(read_labels(tmp_path / "a.mask.png") == 255, labels > 0)


def test_a_mask_whose_background_is_open_is_refused(tmp_path):
    with pytest.raises(OSError, match="may be 0 or 1"):
        Labels(np.array([[0, 1, 1, 1, 2]])).save(str(tmp_path / "a.mask.png"))


@pytest.mark.parametrize("ending", [".tif", ".ome.tif"])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((8, 9), {"units": ("s", "um")}),
        ((8, 9, 3), {}),
        ((2, 3, 5, 8, 9), {}),
        ((2, 3, 8, 9), {"axis_labels": tuple("ztyx")}),
        ((8, 9), {"scale": (1e-10, 1e-10), "units": "m"}),
        ((8, 9), {"scale": (1e-10, 1e-10)}),
    ],
)
def test_odd_layers_keep_their_pixels_in_order(tmp_path, ending, shape, options):
    data = np.random.default_rng(0).integers(0, 9, shape)
    Labels(data, **options).save(str(tmp_path / f"a{ending}"), "napari-egsis")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / f"a{ending}"), data)
    assert open_source(tmp_path / f"a{ending}").names.endswith("YX")
