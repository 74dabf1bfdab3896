"""Choosing the device, and taking turns on it. The GPUs here are pretended."""

import pytest

import napari_egsis as egsis
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.pretrained import devices
from napari_egsis.engine.pretrained.networks import DINOV2
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.io.datasets import find_cases
from napari_egsis.workflows.datasets.recipe import Recipe
from napari_egsis.workflows.datasets.results import write_results
from tests.hub import tiny_dinov2

torch = pytest.importorskip("torch", reason="The 'deep' extra is not installed.")


@pytest.fixture
def deep(tmp_path):
    return egsis.Settings(features="dinov2", model=tiny_dinov2(tmp_path / "model"))


def pretend(monkeypatch, kind, count):
    gpu = kind and torch.device(kind)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: gpu)
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: count)


def test_the_network_goes_to_the_chosen_device(deep, monkeypatch):
    pretend(monkeypatch, "cuda", 2)
    moves, weights = [], Weights(DINOV2, deep.model)
    monkeypatch.setattr(torch.nn.Module, "to", lambda model, device: moves.append(device) or model)
    for choice in ("", "auto", " CPU", "cuda:1", "cuda:1"):
        monkeypatch.setenv(devices.VARIABLE, choice)
        weights.load()
    assert moves == ["cuda", "cpu", "cuda:1"]


@pytest.mark.parametrize(
    ("kind", "choice", "offered"),
    [(None, "cuda", "cpu"), ("cuda", "cuda:1", "cuda:0"), ("mps", "gpu", "mps:0")],
)
def test_an_absent_device_is_named_with_those_that_there_are(
    deep, scene, monkeypatch, kind, choice, offered
):
    pretend(monkeypatch, kind, 1)
    monkeypatch.setenv(devices.VARIABLE, choice)
    with pytest.raises(egsis.InputError, match=rf"{devices.VARIABLE} .* '{choice}'.* {offered}\.$"):
        egsis.segment(scene.image, scene.seeds, settings=deep)


def test_another_device_leaves_results_up_to_date(deep, dataset, tmp_path, monkeypatch):
    for choice, outcome in (("cpu", "written"), ("auto", "up to date")):
        monkeypatch.setenv(devices.VARIABLE, choice)
        cases = find_cases(dataset)[:1]
        (row,) = write_results(cases, Recipe(deep), tmp_path / "out", Workers(), lambda _: None)
        assert row["outcome"] == outcome


def test_dinov2_holds_the_device_for_superpixels_and_for_a_classifier(deep, scene):
    model, held = Weights(DINOV2, deep.model).load(), []
    with model.register_forward_hook(lambda *_: held.append(devices.DEVICE_LOCK.locked())):
        egsis.segment(scene.image, scene.seeds, settings=deep)
        before = len(held)
        egsis.fit([scene.image], [scene.seeds], settings=deep)
    assert 0 < before < len(held)
    assert all(held)
