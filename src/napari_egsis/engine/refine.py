"""Move the outline from superpixel borders to pixels, within a band around it."""

import numpy as np

from napari_egsis.engine.band import pixel_edges
from napari_egsis.engine.compiled import Array, kernel
from napari_egsis.engine.duel import duel, top_two
from napari_egsis.engine.graph import Graph
from napari_egsis.engine.palette import Palette
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.spread import Spread
from napari_egsis.engine.trimap_band import TrimapBand
from napari_egsis.engine.tuning import Tuning

_PIECE = 500_000
"""Pixels per minimum cut, which bounds its memory."""
_CANDIDATES = 4
_BLEND = 0.3
"""The squared distance, in superpixels, over which their scores blend."""


def refine(
    picture: Picture,
    graph: Graph,
    palette: Palette,
    spread: Spread,
    marks: Array,
    votes: Array,
    trimap: TrimapBand | None,
    t: Tuning,
) -> Array:
    """The class of each working pixel."""
    regions, classes = picture.regions, spread.classes
    vertices = np.arange(len(classes))
    scores = spread.scores.astype(np.float32)
    doubtful = top_two(scores)[2] < t.doubt
    scores[classes, vertices] = scores.max(axis=0) + t.commit
    scores = np.maximum(scores - scores.max(axis=0), np.float32(-t.pixel_cap))
    opinions = (classes, t.pixel_graph * scores, votes, t.pixel_looks * spread.evidence)
    seeded = votes.sum(axis=0)
    band = seeded > votes[classes, vertices]
    band[regions.edges[:, classes[regions.edges[0]] != classes[regions.edges[1]]]] = True
    # Doubt that no outline leads into would bring back the parts that were pruned.
    band = graph.touching.connected(band, band | doubtful) if t.prune else band | doubtful
    labels = classes.take(regions.labels)
    np.subtract(marks, 1, out=labels, where=marks > 0)
    outer, across = (trimap.outer, trimap.pixel_evidence(labels, t)) if trimap else (0, None)
    band = np.flatnonzero(band & (seeded < regions.sizes))
    scale = (picture.spacing / picture.side).astype(np.float32)
    piece_of = np.cumsum(regions.sizes[band]) // _PIECE
    for piece in np.split(band, np.flatnonzero(np.diff(piece_of)) + 1):
        pixels, starts = _open_pixels(piece, regions.members, regions.starts, marks.reshape(-1))
        best, second = np.empty((2, len(pixels)), np.uint16)
        margin = np.empty(len(pixels), np.float32)
        leaning = np.zeros(len(pixels), np.float32) if across is None else across[pixels]
        _judge(
            (piece, pixels, starts, palette.entries(picture.colors, pixels), leaning),
            (graph.touching.starts, graph.touching.heads, graph.places),
            opinions,
            (labels.shape[1], labels.shape[2], outer),
            scale,
            (best, second, margin),
        )
        labels.reshape(-1)[pixels] = best
        close = np.flatnonzero(margin < t.settled)
        pixels, best, second, margin = pixels[close], best[close], second[close], margin[close]
        edges, contrast = pixel_edges(picture, labels, pixels, t.step_width, t.step_floor)
        labels.reshape(-1)[pixels] = duel(best, second, margin, edges, t.pixel_smoothing * contrast)
    return labels


@kernel
def _open_pixels(
    vertices: Array, members: Array, starts: Array, marks: Array
) -> tuple[Array, Array]:
    """The unlabelled pixels of these superpixels, and where each superpixel's begin."""
    total = 0
    for v in vertices:
        total += starts[v + 1] - starts[v]
    pixels, offsets, count = np.empty(total, np.int32), np.zeros(len(vertices) + 1, np.int64), 0
    for k in range(len(vertices)):
        for m in range(starts[vertices[k]], starts[vertices[k] + 1]):
            pixels[count] = members[m]
            count += marks[members[m]] == 0
        offsets[k + 1] = count
    return pixels[:count], offsets


@kernel
def _candidates(
    v: int, near: Array, classes: Array, scores: Array, votes: Array, out: Array
) -> int:
    """The classes that a pixel of `v` may take: those painted in it or beside it, best first."""
    claims = np.empty(len(scores), np.float32)
    for c in range(len(scores)):
        claims[c] = scores[c, v] + 200 * (votes[c, v] > 0)
    for other in near:
        claims[classes[other]] = max(claims[classes[other]], scores[classes[other], v] + 100)
    claims[classes[v]] = 1000
    for k in range(min(len(out), len(claims))):
        pick = 0
        for c in range(len(claims)):
            if claims[c] > claims[pick]:
                pick = c
        if k >= 2 and claims[pick] < 50:
            return k
        out[k], claims[pick] = pick, -1000
    return min(len(out), len(claims))


@kernel
def _judge(
    band: tuple[Array, ...],
    graph: tuple[Array, ...],
    opinions: tuple[Array, ...],
    numbers: tuple[int, int, int],
    scale: Array,
    out: tuple[Array, ...],
) -> None:
    """Rank the classes at each pixel, by its color and the scores of the nearest superpixels."""
    vertices, pixels, offsets, entries, leaning = band
    starts, heads, places = graph
    classes, scores, votes, evidence = opinions
    height, width, outer = numbers
    best, second, margin = out
    picks, one, sharp = np.empty(_CANDIDATES, np.int64), np.float32(1), np.float32(1 / _BLEND)
    for k in range(len(vertices)):
        v, first, n = vertices[k], offsets[k], offsets[k + 1] - offsets[k]
        ring = heads[starts[v] : starts[v + 1]]
        options = _candidates(v, ring, classes, scores, votes, picks)
        own = np.empty((3, n), np.float32)
        for i in range(n):
            pixel = np.uint32(pixels[first + i])
            row = pixel // np.uint32(width)
            z = row // np.uint32(height)
            own[0, i], own[1, i] = z * scale[0], (row - z * height) * scale[1]
            own[2, i] = (pixel - row * width) * scale[2]
        # A row of weighted scores per candidate, and a last row of the weights themselves.
        sums, weights = np.zeros((options + 1, n), np.float32), np.empty(n, np.float32)
        for r in range(len(ring) + 1):
            other = np.int64(ring[r]) if r < len(ring) else v
            pz, py, px = places[other, 0], places[other, 1], places[other, 2]
            for i in range(n):
                dz, dy, dx = own[0, i] - pz, own[1, i] - py, own[2, i] - px
                far = one + sharp * (dz * dz + dy * dy + dx * dx)
                weights[i] = one / (far * far * far)
            for j in range(options + 1):
                score = scores[picks[j], other] if j < options else one
                for i in range(n):
                    sums[j, i] += score * weights[i]
        for i in range(n):
            top = runner = np.float32(-1e30)
            a = b = 0
            for j in range(options):
                total = sums[j, i] / sums[options, i] + evidence[picks[j], entries[first + i]]
                total += leaning[first + i] * (picks[j] == outer)
                if total > top:
                    a, b, top, runner = j, a, total, top
                elif total > runner:
                    b, runner = j, total
            best[first + i], second[first + i], margin[first + i] = picks[a], picks[b], top - runner
