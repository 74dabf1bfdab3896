import numpy as np
import pytest
from PIL import Image

from napari_egsis import InputError
from napari_egsis.io.trimaps import open_seeds, open_truth, trimap_from_seeds
from tests.support import as_trimap, save


def read_seeds_file(path, encoding="auto"):
    return open_seeds(path, encoding).read()


def read_truth(path):
    return open_truth(path).read()


FORMS = {
    "grey": Image.fromarray,
    "rgb": lambda levels: Image.fromarray(levels).convert("RGB"),
    "rgba": lambda levels: Image.fromarray(levels).convert("RGBA"),
    "palette": lambda levels: Image.fromarray(levels).convert("RGB").quantize(4),
    "16-bit": lambda levels: Image.fromarray(levels.astype(np.uint16)),
    "16-bit scaled": lambda levels: Image.fromarray(levels * np.uint16(257)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("background", [0, 64])
def test_a_trimap_in_any_form(scene, tmp_path, form, suffix, background):
    levels = np.array([128, background, 255], np.uint8)[scene.seeds]
    FORMS[form](levels).save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_seeds_file(tmp_path / f"a{suffix}"), scene.seeds)
    np.testing.assert_array_equal(read_truth(tmp_path / f"a{suffix}"), levels)


def test_the_four_levels(tmp_path):
    path = save(tmp_path / "a.bmp", np.array([[0, 64, 128, 255]], np.uint8))
    assert read_seeds_file(path).tolist() == [[1, 1, 0, 2]]
    assert read_seeds_file(path, "ids").tolist() == [[0, 64, 128, 255]]


@pytest.mark.parametrize("ids", [(1, 2), (5, 9), (100, 255), (300, 40000)])
def test_class_ids_are_not_taken_for_a_trimap(scene, tmp_path, ids):
    seeds = np.array([0, *ids], np.uint16)[scene.seeds]
    np.testing.assert_array_equal(read_seeds_file(save(tmp_path / "a.png", seeds)), seeds)


@pytest.mark.parametrize("name", ["compressed.jpg", "resized.png"])
def test_stray_levels_are_listed_with_their_cause(scene, tmp_path, name):
    picture = Image.fromarray(as_trimap(scene.seeds))
    (picture.resize((160, 120)) if "resized" in name else picture).save(tmp_path / name)
    with pytest.raises(InputError, match=rf"{name}.*also has \d+, \d+.*JPEG.*resizing"):
        read_seeds_file(tmp_path / name)


def test_scribbles_have_the_foreground_first(tmp_path):
    picture = Image.fromarray(np.array([[0, 1, 2]], np.uint8))
    picture.putpalette([0, 0, 0, 255, 255, 255, 90, 90, 90])
    picture.save(tmp_path / "a-anno.png")
    assert read_seeds_file(tmp_path / "a-anno.png").tolist() == [[0, 2, 1]]


def test_a_photograph_is_not_seeds(scene, tmp_path):
    with pytest.raises(InputError, match="colors where labels are expected"):
        read_seeds_file(save(tmp_path / "a.png", scene.image))


def test_a_third_class_does_not_fit_a_trimap():
    with pytest.raises(InputError, match="Save them as class ids"):
        trimap_from_seeds(np.array([[1, 2, 3]]))


def test_a_palette_that_could_mean_ids_or_a_trimap(tmp_path):
    picture = Image.fromarray(np.array([[0, 1, 2]], np.uint8))
    picture.putpalette([0, 0, 0, 128, 128, 128, 255, 255, 255])
    picture.save(path := tmp_path / "a.png")
    with pytest.raises(InputError, match="--seeds-as"):
        read_seeds_file(path)
    assert read_seeds_file(path, "ids").tolist() == [[0, 1, 2]]
    assert read_seeds_file(path, "trimap").tolist() == [[1, 0, 2]]


def test_small_ids_beside_a_void_of_16_bits_stay(tmp_path):
    values = np.array([[0, 1, 2, 65535]], np.uint16)
    np.testing.assert_array_equal(read_truth(save(tmp_path / "a.png", values)), values)
