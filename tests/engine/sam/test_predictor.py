"""The real SAM 2.1."""

import numpy as np
import pytest
from skimage import data

import napari_egsis as egsis
from napari_egsis.engine.pretrained.devices import DEVICE_LOCK
from napari_egsis.engine.pretrained.networks import SAM2
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.sam import method
from napari_egsis.engine.sam.embeddings import EmbeddingCache
from napari_egsis.engine.sam.predictor import EncoderInput, Predictor, Prompt
from tests.support import disc, iou

pytest.importorskip("transformers", reason="The 'deep' extra is not installed.")
PRIOR = egsis.Settings(prior="sam2")


@pytest.fixture(scope="module")
def scene():
    """A disk of one photograph on another, embedded once, and the network's own maps of it."""
    image, truth = data.coffee()[:300, 100:551].copy(), disc((300, 451), (150, 240), 85)
    image[truth] = data.astronaut()[150:450, :451][truth]
    model, maps = Weights(SAM2, PRIOR.prior_model).load(), []
    embed = model.get_image_embeddings
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(method, "EMBEDDINGS", EmbeddingCache(1))
        patch.setattr(model, "get_image_embeddings", lambda rgb: maps.extend(embed(rgb)) or maps)
        segmenter = egsis.Segmenter(image, settings=PRIOR)
        yield segmenter, truth, segmenter._prepared.anticipate().result(), model, maps


def test_an_object_of_many_colors_takes_a_box_or_fewer_clicks_than_without_it(scene):
    segmenter, truth, *_ = scene
    box = np.zeros(truth.shape, bool)
    box[60:240, 150:330] = True
    assert iou(segmenter.segment_box(box), truth + 1) > 0.9
    needed = egsis.count_clicks(segmenter.segment, truth, goals=[0.9], background_click=False)
    plain = egsis.count_clicks(egsis.Segmenter(segmenter._image).segment, truth, goals=[0.9])
    assert needed[0.9] < plain[0.9]


CLICK = Prompt(((0.5, 0.5, 1),))
ALL_KINDS = Prompt(((0.2, 0.3, 2), (0.8, 0.75, 3), (0.4, 0.5, 1), (0.7, 0.4, 0)), (CLICK, 1))


def test_the_encoder_and_the_decoder_hold_the_device(scene, monkeypatch):
    (*_, model, maps), held = scene, []

    def note(*_):
        held.append(DEVICE_LOCK.locked())

    monkeypatch.setattr(model, "get_image_embeddings", lambda _: note() or maps)
    with model.prompt_encoder.register_forward_hook(note):
        Predictor(EncoderInput.of(Weights(SAM2, PRIOR.prior_model), np.zeros((3, 8, 8)))).masks(
            CLICK
        )
    assert held == [True, True]


@pytest.mark.parametrize("prompt", [CLICK, ALL_KINDS])
def test_the_rearranged_decoder_gives_the_masks_of_the_library(scene, prompt):
    import torch

    *_, predictor, model, maps = scene
    masks, given = predictor.masks(prompt)[1:], torch.tensor(prompt.points)[None, None]
    before = prompt.after and torch.from_numpy(predictor.masks(CLICK)[1].odds)[None, None]
    with torch.inference_mode():
        expected = model(
            image_embeddings=maps,
            input_points=given[..., [1, 0]] * 1024 - 0.5,
            input_labels=given[..., 2].long(),
            input_masks=before,
        )
    odds, wanted = np.array([mask.odds for mask in masks]), expected.pred_masks[0, 0].numpy()
    assert [mask.quality for mask in masks] == pytest.approx(expected.iou_scores[0, 0], abs=1e-4)
    assert np.mean(np.abs(odds - wanted)[np.abs(wanted) < 1] < 0.05) > 0.95
    assert np.mean((odds > 0) == (wanted > 0)) > 0.998
