"""The reader, the writers and the samples, through napari's own plugin machinery."""

import numpy as np
import pytest
from napari.components import ViewerModel
from scipy import ndimage

import napari_egsis as egsis
from napari_egsis.plugin.contributions.reader import read_case
from napari_egsis.plugin.layers.notes import notes, role
from tests.support import as_trimap, read_labels, save, write_grabcut


def opened(path):
    return {role(layer): layer for layer in ViewerModel().open(path, plugin="napari-egsis")}


def test_a_trimap_brings_its_photograph_and_truth(scene, tmp_path):
    layers = opened(write_grabcut(tmp_path) / "lasso" / "disc.bmp")
    np.testing.assert_array_equal(layers[None].data, scene.image)
    np.testing.assert_array_equal(layers["seeds"].data, scene.seeds)
    np.testing.assert_array_equal(layers["truth"].data > 0, scene.truth == 2)


@pytest.mark.parametrize("folder", ["images", "seeds", "truth"])
def test_a_case_opens_from_any_of_its_files(dataset, folder):
    names = [options["name"] for _, options, _ in read_case(dataset / folder / "b.png")]
    assert names == ["b", "b truth", "b seeds"]


@pytest.mark.parametrize("channels", [0, slice(None)])
def test_an_ordinary_bmp_opens_as_an_image(scene, tmp_path, channels):
    (layer,) = opened(save(tmp_path / "a.bmp", scene.image[..., channels])).values()
    assert type(layer).__name__ == "Image"
    np.testing.assert_array_equal(layer.data, scene.image[..., channels])


def test_every_file_of_bmp_suite_opens_as_an_image(data):
    for path in (data / "formats" / "bmpsuite" / "g").iterdir():
        if path.name != "rgb32bf.bmp":  # Pillow refuses it.
            assert [kind for *_, kind in read_case(path)] == ["image"], path


@pytest.mark.parametrize(
    ("folder", "expected"), [("lasso", "seeds"), ("segmentation", "truth"), ("other", "truth")]
)
def test_three_levels_are_seeds_only_if_the_folder_says_so(scene, tmp_path, folder, expected):
    levels = np.array([128, 0, 255], np.uint8)[scene.seeds]
    assert list(opened(save(tmp_path / folder / "a.bmp", levels))) == [expected]


def test_a_bad_case_adds_no_layer(scene, tmp_path):
    viewer = ViewerModel()
    path = save(write_grabcut(tmp_path) / "lasso" / "disc.bmp", as_trimap(scene.seeds.T))
    with pytest.raises(egsis.InputError, match="EXIF"):
        viewer.open(path, plugin="napari-egsis")
    assert not viewer.layers


def test_seeds_round_trip_as_a_trimap(scene, tmp_path):
    ViewerModel().add_labels(scene.seeds).save(str(tmp_path / "a.bmp"), plugin="napari-egsis")
    np.testing.assert_array_equal(opened(tmp_path / "a.bmp")["seeds"].data, scene.seeds)


@pytest.mark.parametrize(("name", "values"), [("a.png", [1, 2]), ("a.mask.png", [0, 255])])
def test_a_result_as_ids_or_as_a_mask(scene, tmp_path, name, values):
    ViewerModel().add_labels(scene.truth).save(str(tmp_path / name), plugin="napari-egsis")
    np.testing.assert_array_equal(read_labels(tmp_path / name), np.take(values, scene.truth - 1))


@pytest.mark.parametrize("sample", ["textures", "volume"])
def test_a_sample_is_segmented_well(sample):
    image, truth, seeds = ViewerModel().open_sample("napari-egsis", sample)
    settings = egsis.Settings(**notes(seeds).get("settings", {}))
    labels = egsis.segment(image.data, seeds.data, settings=settings, spacing=image.scale)
    assert egsis.score(labels, truth.data).iou > 0.85


def test_the_nuclei_touch_and_are_parted():
    image, truth, seeds = ViewerModel().open_sample("napari-egsis", "nuclei")
    assert notes(truth)["objects"]
    assert egsis.score_objects(ndimage.label(truth.data)[0], truth.data).f1 < 0.5
    assert egsis.score_objects(egsis.segment_objects(image.data, seeds.data), truth.data).f1 > 0.85


@pytest.mark.parametrize("folder", ["images", "instances"])
def test_a_case_brings_its_true_objects(dataset, scene, folder):
    ids = (scene.truth == 2) * np.uint8(255)
    save(dataset / "instances" / "b.png", ids)
    layers = {o["name"]: (data, o) for data, o, _ in read_case(dataset / folder / "b.png")}
    assert list(layers) == ["b", "b truth", "b instances", "b seeds"]
    np.testing.assert_array_equal(layers["b instances"][0], ids)
    marked = [name for name, (_, o) in layers.items() if o["metadata"]["egsis"].get("objects")]
    assert marked == ["b instances"]


@pytest.mark.parametrize(
    ("key", "name"), [("two-channels", "negative"), ("volume", "outer chamber")]
)
def test_a_second_sample_keeps_its_class_names_and_still_fits_its_truth(bench, key, name):
    bench.do(bench.viewer.open_sample, "napari-egsis", "photograph")
    bench.paint(bench.seeds, np.s_[:3, :3], 1)
    bench.do(bench.viewer.open_sample, "napari-egsis", key)
    own, ids = bench.workspace.present, {one.name: one.id for one in bench.tools.classes}
    assert ids["object"] == 2 != ids[name]
    assert ids[name] in own.strokes.ids
    truth = own.truths[0].labels.read()
    if key == "volume":
        assert (truth == own.labels()).mean() > 0.95
