import unicodedata

import numpy as np
import pytest

from napari_egsis import InputError
from napari_egsis.io.cases import load_inputs, load_truths
from napari_egsis.io.datasets import find_cases, locate_case, seed_kinds
from tests.support import save, write_dataset, write_grabcut, write_labels


@pytest.mark.parametrize(
    "folders", [("data", "lasso", "segmentation"), ("data_GT", "boundary_GT_lasso", "boundary_GT")]
)
def test_either_naming_of_grabcut(scene, tmp_path, folders):
    (case,) = find_cases(write_grabcut(tmp_path, folders))
    np.testing.assert_array_equal(load_inputs(case).seeds, scene.seeds)
    np.testing.assert_array_equal(
        load_truths(case, load_inputs(case).source)[0].labels > 0, scene.truth == 2
    )
    assert {locate_case(tmp_path / folder / "disc.bmp") for folder in folders} == {case}


def test_the_real_sets(data):
    kinds = seed_kinds(data / "grabcut")
    assert kinds == ["lasso", "scribbles-dense", "scribbles-sparse", "rect"]
    for kind in kinds:
        cases = find_cases(data / "grabcut", kind)
        assert sum(bool(case.image and case.seeds and case.truths) for case in cases) == 50


def test_odd_names_and_litter(scene, tmp_path):
    write_dataset(tmp_path, ["cell 1.v2", "été"])
    (tmp_path / "images" / "cell 1.v2.png").unlink()
    save(tmp_path / "images" / "cell 1.v2.JPG", scene.image)
    seeds = tmp_path / "seeds" / "été.png"
    seeds.rename(seeds.with_name(unicodedata.normalize("NFD", seeds.name)))
    for litter in ("Thumbs.db", ".DS_Store", "._été.png", "notes.txt"):
        (tmp_path / "images" / litter).write_text("litter")
    cases = find_cases(tmp_path)
    assert [case.name for case in cases] == ["cell 1.v2", "été"]
    assert [load_inputs(case).image.shape for case in cases] == [scene.image.shape] * 2


def test_cases_that_cannot_run_say_why(scene, dataset):
    (dataset / "seeds" / "a.png").unlink()
    save(dataset / "images" / "b.jpg", scene.image)
    save(dataset / "seeds" / "c.png", scene.seeds.T.copy())
    messages = ["no seeds file", "b.jpg and b.png have the same name", r"\(80, 60\).*EXIF"]
    for case, message in zip(find_cases(dataset), messages, strict=True):
        with pytest.raises(InputError, match=message):
            load_inputs(case)


def test_a_folder_that_is_no_data_set(dataset):
    with pytest.raises(InputError, match="It needs the folders images and seeds"):
        find_cases(dataset / "images")
    with pytest.raises(InputError, match="Choose from: seeds"):
        find_cases(dataset, "lasso")


def test_files_of_a_case_pair_whatever_their_endings(scene, tmp_path):
    for name in ("images/a.ome.tif", "seeds/a.tif", "truth/a.nii.gz", "images/b.ome.zarr"):
        write_labels(tmp_path / name, scene.seeds)
    for name in ("seeds/b.png", "images/c.OME.TIFF", "seeds/c.ome.tif"):
        write_labels(tmp_path / name, scene.seeds)
    cases = find_cases(tmp_path)
    assert [case.name for case in cases] == ["a", "b", "c.ome"]
    assert all(case.image and case.seeds for case in cases)
    assert locate_case(tmp_path / "truth" / "a.nii.gz") == cases[0]


@pytest.mark.parametrize(("second", "first"), [("segmentation", "truth"), ("data", "images")])
def test_two_folders_for_one_role_are_both_named(scene, dataset, second, first):
    (dataset / second).mkdir()
    (dataset / second / "notes.csv").touch()
    assert all(case.image and case.truths for case in find_cases(dataset))
    save(dataset / second / "a.png", scene.truth)
    with pytest.raises(InputError, match=f"Both {second} and {first}"):
        find_cases(dataset)
