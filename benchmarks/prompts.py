"""SAM as evidence beside plain SAM and the engine alone, on each kind of prompt, and its cost."""

from functools import cache, partial

import numpy as np
from scipy import ndimage

import napari_egsis as egsis
from benchmarks.common import over_sets, print_table, seconds
from benchmarks.sets import load
from napari_egsis.engine.pretrained.networks import SAM2
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.sam.crops import ends_of
from napari_egsis.engine.sam.marks import marks_in
from napari_egsis.engine.sam.predictor import SIDE
from napari_egsis.scoring.clicks import MAX_CLICKS
from napari_egsis.scoring.pairing import read_alone
from napari_egsis.scoring.rules import Rules

_PRIOR = egsis.Settings(prior="sam2")
_METHODS = ("With the prior", "Plain SAM", "Engine alone")


@cache
def _network():
    """transformers' own model. It keeps the last embedding, so that the peer needs no second."""
    model = Weights(SAM2, _PRIOR.prior_model).load()
    embed = model.get_image_embeddings

    def keeping(pixels):
        model.last_embedding = embed(pixels)
        return model.last_embedding

    model.get_image_embeddings = keeping
    return model


class PlainSam:
    """As its authors use it: the best of three masks for one point, and each mask fed back."""

    def __init__(self, shape):
        self._shape, self._embedding, self._last = shape, _network().last_embedding, None

    def segment(self, seeds):
        """Strokes give two points each. Points of background strokes would only make it worse."""
        marks = [mark for mark in marks_in(seeds) if mark.label or mark.centre is not None]
        points = [(*at, mark.label) for mark in marks for at in mark.points(2)]
        clicked = all(mark.centre is not None for mark in marks)
        labels, odds = self._ask(points, several=len(points) == 1 or not clicked)
        self._last = odds if clicked else None
        return labels

    def segment_box(self, box):
        first, last = ends_of(box)
        return self._ask([(*first, 2), (*last, 3)], several=False)[0]

    def decode(self, points, *, several):
        import torch

        points = np.array(points)
        places = ((points[:, :2] + 0.5) / self._shape * SIDE - 0.5)[:, ::-1].astype(np.float32)
        with torch.inference_mode():
            return _network()(
                image_embeddings=self._embedding,
                input_points=torch.from_numpy(places)[None, None],
                input_labels=torch.from_numpy(points[:, 2].astype(int))[None, None],
                input_masks=self._last,
                multimask_output=several,
            )

    def _ask(self, points, *, several):
        from torch.nn.functional import interpolate

        out = self.decode(points, several=several)
        odds = out.pred_masks[:, :, out.iou_scores.argmax()]
        return 1 + (interpolate(odds, self._shape, mode="bilinear")[0, 0] > 0).numpy(), odds


def _segmenters(sample):
    """What makes each of `_METHODS`, without any memory of earlier prompts."""
    _network()
    image, shape = sample.inputs.image, sample.inputs.seeds.shape
    ours, engine = egsis.Segmenter(image, settings=_PRIOR), egsis.Segmenter(image)
    ours.segment(sample.inputs.seeds)
    return lambda: ours, partial(PlainSam, shape), lambda: engine


def _object_of(sample):
    return read_alone(sample.truth, Rules()).truth > 0


def _prompts(sample, others):
    seeds, tight = sample.inputs.seeds, np.zeros(sample.truth.shape, bool)
    tight[ndimage.find_objects(_object_of(sample).astype(np.uint8))[0]] = True
    prompts = {"strokes": ("segment", seeds)}
    if not tight.all():
        prompts["a tight box"] = "segment_box", tight
    for name in others:
        for other in (one.inputs for one in load(name)):
            if np.array_equal(other.image, sample.inputs.image):
                boxed = other.box is not None
                prompts[name] = ("segment_box", other.box) if boxed else ("segment", other.seeds)
    return prompts


def _measure(sample, others):
    makers, found = _segmenters(sample), {}
    for kind, (call, given) in _prompts(sample, others).items():
        results = [getattr(make(), call)(given) for make in makers]
        found[kind] = [sample.iou(labels) for labels in results]
    counts = [
        egsis.count_clicks(make().segment, sample.truth, goals=[0.9], background_click=n == 2)
        for n, make in enumerate(makers)
    ]
    found["clicks to 0.90"] = [count[0.9] or MAX_CLICKS for count in counts]
    return found


def prompts():
    tasks = [("sparse", ("dense", "lasso", "rect")), ("objects", ()), ("photos", ())]
    rows = []
    for (name, _), cases in over_sets(_measure, tasks).items():
        for kind in cases[0]:
            values = np.array([case.get(kind, [np.nan] * 3) for case in cases], float)
            ours, *peers = (f"{mean:.3f}" for mean in np.nanmean(values, axis=0))
            halves = ", ".join(f"{np.nanmean(values[n::2, 0]):.3f}" for n in (0, 1))
            rows.append([name, kind, ours, halves, *peers])
    header = ["Set", "Prompt", _METHODS[0], "Even, odd cases", *_METHODS[1:]]
    print_table("Mean IoU, or clicks", header, rows)


def _updates(sample):
    """The worst case, in which no prompt's masks are remembered from the update before."""
    ours, plain, _ = (make() for make in _segmenters(sample))
    forget = ours._prepared.anticipate().result().cache.clear
    tries = []  # The simulated user's seeds, if no result ever has any of the object.
    egsis.count_clicks(lambda seeds: tries.append(seeds) or np.ones_like(seeds), sample.truth)
    updates = {
        "One click": (ours.segment, tries[0] * (tries[0] > 1)),
        "A click on each side": (ours.segment, tries[0]),
        "A box": (ours.segment_box, _prompts(sample, ())["a tight box"][1]),
        "Strokes": (ours.segment, sample.inputs.seeds),
    }
    times = {"": seconds(partial(plain.decode, [(9, 9, 1)], several=True), repeats=5)}
    for kind, (call, given) in updates.items():
        times[kind] = min(forget() or seconds(call, given) for _ in range(5))
    return times


def prompts_speed():
    sets = {"objects": 8, "objects ×4": 20}
    timed = [[_updates(sample) for sample in load(name)[2::step]] for name, step in sets.items()]

    def cell(cases, kind):
        ratio = np.median([case[kind] / case[""] for case in cases])
        return f"{1000 * np.median([case[kind] for case in cases]):.0f} ms, {ratio:.2f}×"

    rows = [
        [kind or "SAM's decoder alone, for one point", *(cell(cases, kind) for cases in timed)]
        for kind in timed[0][0]
    ]
    print_table("An update with the prior", ["", *sets], rows)
