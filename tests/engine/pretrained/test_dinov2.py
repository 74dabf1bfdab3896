import re
import sys

import numpy as np
import pytest
from scipy.ndimage import find_objects

import napari_egsis as egsis
from napari_egsis.engine.seeded.features import dinov2
from napari_egsis.extras import install_command
from napari_egsis.io.cases import load_inputs, load_truths
from napari_egsis.io.datasets import find_cases
from tests.support import ball_scene, disc, iou

DEEP = egsis.Settings(features="dinov2")


@pytest.fixture
def model():
    pytest.importorskip("transformers", reason="The 'deep' extra is not installed.")
    return dinov2.load(DEEP.model)


def test_without_the_extra_the_message_says_how_to_install_it(scene, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(egsis.InputError, match=re.escape(install_command("deep"))):
        egsis.Segmenter(scene.image, settings=egsis.Settings(features="dinov2", model="unloaded"))


@pytest.mark.parametrize("channels", [[0, 1, 2], 0, [0, 2], [0, 1, 2, 0, 1]], ids=str)
def test_any_channels(model, scene, channels):
    labels = egsis.segment(scene.image[..., channels], scene.seeds, settings=DEEP)
    assert iou(labels, scene.truth) > 0.95


def test_the_features_tell_apart_textures_of_the_same_colors(model, monkeypatch):
    inside, (y, x) = disc((224, 224), (112, 100), 60), np.indices((224, 224))
    image = np.where(inside, x, y) // 3 % 2 + np.random.default_rng(0).normal(0, 0.2, inside.shape)
    seeds = np.zeros(inside.shape, np.uint8)
    seeds[30:190, 200:203], seeds[111:114, 80:120] = 1, 2
    shipped, tokens = iou(egsis.segment(image, seeds, settings=DEEP), inside + 1), dinov2._tokens
    monkeypatch.setattr(dinov2, "_tokens", lambda *given: 0 * tokens(*given))
    assert shipped > iou(egsis.segment(image, seeds, settings=DEEP), inside + 1) + 0.15


def test_a_volume(model):
    image, seeds, truth = (array[::6] for array in ball_scene())
    assert iou(egsis.segment(image, seeds, settings=DEEP, spacing=(6, 1, 1)), truth) > 0.85


def test_the_network_runs_once_per_image(model, scene):
    calls = []
    with model.register_forward_hook(lambda *_: calls.append(1)):
        prepared = egsis.Segmenter(scene.image, settings=DEEP)
        prepared.segment(scene.seeds)
        prepared.segment(scene.seeds[::-1])
    assert len(calls) == 1


def test_a_model_from_a_folder(model, scene, tmp_path):
    model.save_pretrained(tmp_path)
    by_name = egsis.Segmenter(scene.image, settings=DEEP)
    local = egsis.Segmenter(scene.image, settings=egsis.Settings(features="dinov2", model=tmp_path))
    assert local.probabilities(scene.seeds) == pytest.approx(by_name.probabilities(scene.seeds))


def test_a_classifier_tells_textures_apart_in_tiles_and_after_saving(model, monkeypatch, tmp_path):
    (y, x), inside = np.indices((140, 420)), disc((140, 420), (70, 100), 56)
    image = np.where(inside, x, y) // 3 % 2 + np.random.default_rng(0).normal(0, 0.2, inside.shape)
    seeds = np.zeros(inside.shape, np.uint8)
    seeds[20:120, 200:203], seeds[69:72, 70:130] = 1, 2
    other, truth = np.roll(image, 200, 1), np.roll(inside, 200, 1) + 1
    egsis.write_classifier(tmp_path / "deep", egsis.fit([image], [seeds], settings=DEEP))
    deep = egsis.read_classifier(tmp_path / "deep")
    labels = deep.predict(other)
    assert iou(labels, truth) > iou(egsis.fit([image], [seeds]).predict(other), truth) + 0.15
    monkeypatch.setattr(
        "napari_egsis.engine.classifier.features.resampled._PLANE_TILE", (1, 128, 128)
    )
    assert (deep.predict(other) == labels).mean() >= 0.999


def test_a_box_does_no_worse_than_with_color(model, data):
    gains = []
    for case in find_cases(data / "objects")[::17]:
        inputs = load_inputs(case)
        truth = load_truths(case, inputs.source)[0].labels
        box = np.zeros(truth.shape, bool)
        box[find_objects((truth > 1).astype(np.uint8))[0]] = True
        results = (egsis.segment_box(inputs.image, box, settings=s) for s in (DEEP, None))
        gains.append(np.subtract(*(egsis.score(labels, truth).iou for labels in results)))
    assert np.mean(gains) > 0
