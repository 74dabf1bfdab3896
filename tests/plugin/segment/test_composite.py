"""Channels are shown together in color, and that is only a view."""

import dask.array
import numpy as np
import pytest

from napari_egsis.plugin.layers.views.channel_looks import usual_colors
from napari_egsis.plugin.segment.composite import Composite
from napari_egsis.plugin.workspace.choosing import channels_on_offer, on_offer
from napari_egsis.workflows.applying.sources import is_as_filed
from tests.assay import dabs, marked
from tests.cli.test_assays import save_well

PIXELS = np.random.default_rng(0).integers(1, 100, (2, 20, 24)) * [[[1]], [[50]]]


@pytest.fixture
def composite(bench):
    return Composite(bench.workspace, bench.clock)


@pytest.fixture
def plate(bench, tmp_path):
    for name, count in {"a": 12, "b": 3}.items():
        save_well(tmp_path / f"plate/{name}.ome.tif", marked(count))
    bench.choose(live=False)
    bench.do(bench.tools.open_folder, tmp_path / "plate")
    return tmp_path / "plate"


def shown(viewer):
    return [layer.name for layer in viewer.layers if layer.visible]


@pytest.mark.parametrize(
    ("names", "colors"),
    [
        (["EGFP", "Hoechst 33342", "BF"], ["green", "blue", "gray"]),
        (["w1_DNA", "mCherry", "Alexa 488"], ["blue", "magenta", "green"]),
        (["Channel 1", "Channel 2", "Channel 3"], ["green", "magenta", "cyan"]),
        (["PH3", "GFP", "FITC"], ["magenta", "green", "cyan"]),
    ],
)
def test_stains_get_their_colors(names, colors):
    assert usual_colors(names) == colors


def test_a_plate_keeps_its_looks_and_its_work(bench, viewer, composite, plate):
    assert shown(viewer) == ["a", "DAPI", "PH3", "a seeds"]
    assert [layer.blending for layer in viewer.layers[1:3]] == ["translucent_no_depth", "additive"]
    assert list(on_offer(bench.workspace)) == ["a", "b"]
    assert not channels_on_offer(bench.workspace)
    bench.paint(bench.seeds, dabs(12) == 2, 2)
    before = bench.workspace.present
    viewer.layers["PH3"].colormap, viewer.layers["PH3"].contrast_limits = "red", (300, 900)
    bench.do(viewer.layers.remove, "DAPI")
    assert viewer.layers["PH3"].blending == "translucent_no_depth"
    assert bench.workspace.present is before
    assert is_as_filed(before)
    bench.go_to("b")
    assert shown(viewer) == ["b", "PH3", "b seeds"]
    marker = viewer.layers["PH3"]
    assert (marker.colormap.name, marker.contrast_limits) == ("red", [300, 900])
    np.testing.assert_array_equal(marker.data, marked(3)[..., 1])
    bench.do(composite.show, 0, True)
    bench.do(composite.enable, False)
    assert shown(viewer) == ["b", "b seeds"]
    bench.do(composite.enable, True)
    assert shown(viewer) == ["b", "DAPI", "PH3", "b seeds"]
    bench.do(viewer.layers.remove, "b")
    assert not viewer.layers


@pytest.mark.parametrize(("axis", "kind"), [(1, "array"), (0, "pyramid")])
def test_the_users_layer_is_covered_and_unchanged(bench, viewer, composite, axis, kind):
    pixels = np.stack([PIXELS] * 3, 1 - axis)
    data = pixels if kind == "array" else dask.array.from_array(pixels)
    labels = "czyx" if axis == 0 else "zcyx"
    bench.start([data, data[..., ::2, ::2]] if kind == "pyramid" else data, axis_labels=(*labels,))
    image, second = viewer.layers["image"], viewer.layers["Channel 2"]
    level = second.data[0] if kind == "pyramid" else second.data
    assert isinstance(level, type(data))
    np.testing.assert_array_equal(np.squeeze(level), pixels.take(1, axis))
    assert viewer.layers["Channel 1"].contrast_limits[1] < 100 < 4000 < second.contrast_limits[1]
    bench.do(setattr, image, "scale", (1, 1, 2, 3))
    assert second.scale[-2:].tolist() == [2, 3]
    bench.do(setattr, image, "visible", False)
    assert shown(viewer) == ["image seeds"]
    bench.do(setattr, image, "visible", True)
    assert shown(viewer) == ["image", "Channel 1", "Channel 2", "image seeds"]
    composite.close()
    assert shown(viewer) == ["image", "image seeds"]
    assert (image.opacity, image.colormap.name) == (1, "gray")


def test_photographs_and_volumes_have_no_composite(bench, composite, scene):
    for pixels in (scene.image, PIXELS):
        bench.start(pixels)
        assert composite.channels == []
