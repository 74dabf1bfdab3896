import numpy as np
import pytest
import tifffile

import napari_egsis as egsis
from tests.relief import relief

FIRST, OTHER = relief(0), relief(1)


def write(root, **folders):
    for name, arrays in folders.items():
        (root / name).mkdir(parents=True)
        for number, array in enumerate(arrays):
            tifffile.imwrite(root / name / f"{'ab'[number]}.tif", array.astype(np.uint16))


def test_the_command_trains_as_python_does_and_predict_uses_its_file(run, tmp_path):
    pytest.importorskip("torch")
    write(
        tmp_path / "set",
        images=[FIRST.image, OTHER.image],
        examples=[FIRST.examples],
        seeds=[FIRST.seeds],
    )
    status, out, _ = run(
        "train", "set", "--instances", "examples", "--steps", 50, "-o", "a.classifier"
    )
    assert status == 0
    assert "against 3 held-out objects" in out
    assert (
        run("predict", "a.classifier", "set/images/b.tif", "--objects", "-o", "b.tif").status == 0
    )
    expected = egsis.train([FIRST.image], [FIRST.examples], [FIRST.seeds], steps=50)
    assert np.array_equal(tifffile.imread("b.tif"), expected.predict_objects(OTHER.image))


def test_instances_without_seeds_are_complete_and_training_can_go_on(run, tmp_path):
    pytest.importorskip("torch")
    write(tmp_path / "set", images=[FIRST.image], instances=[FIRST.truth])
    outcome = run("train", "set", "--steps", 4, "-o", "a.classifier")
    assert "counts as completely labelled" in outcome.out + outcome.err
    assert (
        run("train", "set", "--steps", 4, "--start", "a.classifier", "-o", "a.classifier").status
        == 0
    )
    assert '"steps": 6' in (tmp_path / "a.classifier").read_text("utf-8")


@pytest.mark.parametrize(
    ("folders", "flags", "message"),
    [
        ({}, [], "instances, seeds or both"),
        ({"instances": []}, [], "No image has labels"),
        ({"instances": [FIRST.truth]}, ["--seeds", "strokes"], "no folder called 'strokes'"),
        ({"instances": [FIRST.truth[5:]]}, [], "shape"),
        ({"instances": [FIRST.truth > 0]}, [], "1 whole object"),
    ],
)
def test_a_bad_data_set_gets_a_message_and_no_file(run, tmp_path, folders, flags, message):
    write(tmp_path / "set", images=[FIRST.image], **folders)
    status, _, err = run("train", "set", *flags, "-o", "a.classifier")
    assert status
    assert message in err
    assert not (tmp_path / "a.classifier").exists()
