"""Ask SAM about one class in several ways, and choose among its masks by the seeds and the draft.

The draft is the graph's result without SAM. It knows about how far a stroke is meant to reach,
which points on the stroke do not tell.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.prior.marks import Mark, spread
from napari_egsis.engine.prior.network import (
    FIRST_CORNER,
    INSIDE,
    LAST_CORNER,
    OUTSIDE,
    Embedded,
    Mask,
    Prompt,
)
from napari_egsis.engine.prior.views import View

K = dict(
    own=1.0,
    rival=3.0,
    draft=0.5,
    size=0.15,
    stable=0.0,
    fit=1.0,
    heat=0.05,
    sure=8.0,
    core=4,
    core_on=1,
    box_on=1,
    again=1,
    joint=1,
    cdraft=0.5,
    csize=0.15,
    singles=1,
    fed=0.0,
)


@dataclass(frozen=True)
class Question:
    """Where one class is, in one view."""

    view: View
    own: list[Mark]
    rivals: list[Mark]
    draft: Array | None
    """The cells that the draft gives to the class."""
    box: Array | None
    """The cells inside it."""
    corners: Array | None

    def prompt(self, inside=(), outside=(), corners=(), after=None) -> Prompt:
        kinds = [FIRST_CORNER, LAST_CORNER][: len(corners)]
        kinds += [INSIDE] * len(inside) + [OUTSIDE] * len(outside)
        places = self.view.places(np.reshape([*corners, *inside, *outside], (-1, 2)))
        return Prompt(tuple((*at, kind) for at, kind in zip(places.tolist(), kinds)), after)


def choose(question: Question, sam: Embedded) -> Array:
    q, view = question, question.view
    own = [p for mark in q.own[:6] for p in mark.points(2)]
    clicks = [m.centre for m in q.rivals if m.centre is not None][:6]
    strokes = any(m.centre is None for m in q.own)
    prompts = []
    if q.box is not None:
        prompts.append(q.prompt(corners=q.corners))
        if own or clicks:
            prompts.append(q.prompt(own, clicks, q.corners))
    else:
        prompts.append(q.prompt(own, clicks))
        if K["singles"]:
            prompts += [q.prompt(m.points(2)) for m in q.own if m.centre is not None]
        if strokes and q.draft is not None and q.draft.any():
            core = ndimage.binary_erosion(q.draft, iterations=2)
            cells = np.argwhere(core if core.any() else q.draft)
            if K["core_on"]:
                prompts.append(q.prompt(view.pixels(spread(cells, K["core"]))))
            if K["box_on"]:
                prompts.append(q.prompt(corners=_corners(q.draft, view)))
    masks = [mask for prompt in dict.fromkeys(prompts) for mask in sam.masks(prompt)]
    scores, covers = _scores(q, masks, strokes)
    if K["again"]:
        best = masks[scores.argmax()]
        if (best.odds > 0).any():
            missed = [
                m.pixels[v] for m in q.own if (v := view.read(best.odds, m.pixels) < 0).mean() > 0.1
            ]
            taken = [
                m.pixels[v]
                for m in q.rivals
                if (v := view.read(best.odds, m.pixels) > 0).mean() > 0.1
            ]
            inside = [spread(p, 1)[0] for p in missed]
            outside = [spread(p, 1)[0] for p in taken]
            mode = K["again"]
            if mode == 1:
                again = q.prompt(
                    own, outside or clicks, q.corners if q.box is not None else (), best.source
                )
            elif mode == 2:
                again = q.prompt(inside, outside, _corners(best.odds > 0, view), best.source)
            elif mode == 3:
                again = q.prompt(inside, outside, _corners(best.odds > 0, view))
            else:
                again = q.prompt(
                    [*view.pixels(spread(np.argwhere(best.odds > 0), 4)), *inside],
                    outside,
                    (),
                    best.source if mode == 5 else None,
                )
            masks += sam.masks(again)
            scores, covers = _scores(q, masks, strokes)
            scores[-4:] += K["fed"]
    odds = np.clip([mask.odds for mask in masks], -K["sure"], K["sure"])
    found = None
    for cover in covers.T if q.own else [1]:
        if found is not None and ((cover > 0.5) == (covers[:, 0] > 0.5)).all():
            continue
        total = scores + 2 * cover
        weights = np.exp((total - total.max()) / K["heat"]).astype(np.float32)
        blend = np.tensordot(weights / weights.sum(), odds, 1)
        found = blend if found is None else np.maximum(found, blend)
    return found


def _corners(cells: Array, view: View) -> Array:
    ends = [np.flatnonzero(cells.any(axis=axis))[[0, -1]] for axis in (1, 0)]
    return view.pixels(np.transpose(ends) + [[-0.5], [0.5]])


def _scores(q: Question, masks: list[Mask], strokes: bool):
    odds = np.array([mask.odds for mask in masks])
    inside = odds > 0
    areas = np.count_nonzero(inside, axis=(1, 2)) + 1

    def covered(marks):
        return (
            np.array([(q.view.read(odds, m.pixels) > 0).mean(axis=1) for m in marks])
            .reshape(-1, len(masks))
            .T
        )

    covers, taken = covered(q.own), covered(q.rivals)
    scores = (
        np.array([mask.quality for mask in masks])
        - K["rival"] * taken.sum(axis=1) / max(len(q.rivals), 1) ** 0.5
    )
    scores += K["size" if strokes else "csize"] * np.log(areas)
    scores += K["stable"] * (odds > 1).sum(axis=(1, 2)) / ((odds > -1).sum(axis=(1, 2)) + 1)
    if q.own:
        scores += K["own"] * (covers.mean(axis=1) - 2 * covers[:, 0] * 0)
    if q.draft is not None:
        shared = np.count_nonzero(inside & q.draft, axis=(1, 2))
        scores += K["draft" if strokes else "cdraft"] * shared / (areas + q.draft.sum() - shared)
    if q.box is not None:
        scores -= K["rival"] * np.count_nonzero(inside & ~q.box, axis=(1, 2)) / areas
    return scores, covers
