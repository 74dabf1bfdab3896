"""Move the outline from superpixel borders to pixels, within a band around it."""

import numpy as np

from napari_egsis.engine.band import pixel_edges
from napari_egsis.engine.compiled import Array, kernel
from napari_egsis.engine.duel import duel, top_two
from napari_egsis.engine.graph import Graph
from napari_egsis.engine.palette import Palette
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.spread import Spread, softmax
from napari_egsis.engine.trimap_band import TrimapBand
from napari_egsis.engine.tuning import Tuning

_PIECE = 500_000
"""Pixels per minimum cut, which bounds its memory."""
_CANDIDATES = 4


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
    shares = softmax(t.pixel_sharp * scores)
    seeded = votes.sum(axis=0)
    band = doubtful | (seeded > votes[classes, vertices])
    band[regions.edges[:, classes[regions.edges[0]] != classes[regions.edges[1]]]] = True
    labels = classes.take(regions.labels)
    np.subtract(marks, 1, out=labels, where=marks > 0)
    outer, across = (trimap.outer, trimap.pixel_evidence(labels, t)) if trimap else (0, None)
    band = np.flatnonzero(band & (seeded < regions.sizes))
    widths = t.color_width**2 + t.color_spread * regions.variances.sum(axis=1)
    steps = t.step_width**2 + t.step_local * regions.variances.sum(axis=1)
    weights = np.array(
        [t.near_width, t.graph_width, t.pixel_graph, t.pixel_floor, t.pixel_like], np.float32
    )
    scale = (picture.spacing / picture.side).astype(np.float32)
    piece_of = np.cumsum(regions.sizes[band]) // _PIECE
    for piece in np.split(band, np.flatnonzero(np.diff(piece_of)) + 1):
        pixels, starts = _open_pixels(piece, regions.members, regions.starts, marks.reshape(-1))
        best, second = np.empty((2, len(pixels)), np.uint16)
        margin = np.empty(len(pixels), np.float32)
        leaning = np.zeros(len(pixels), np.float32) if across is None else across[pixels]
        _judge(
            (piece, pixels, starts, palette.entries(picture.colors, pixels), leaning),
            (graph.touching.starts, graph.touching.heads, graph.places, regions.means, widths),
            (classes, scores, shares, votes, t.pixel_looks * spread.evidence),
            picture.colors,
            scale,
            weights,
            outer,
            (best, second, margin),
        )
        labels.reshape(-1)[pixels] = best
        free = margin < t.free_margin * t.pixel_smoothing
        pixels = pixels[free]
        edges, contrast = pixel_edges(picture, labels, pixels, steps, t.step_floor)
        labels.reshape(-1)[pixels] = duel(
            best[free], second[free], margin[free], edges, t.pixel_smoothing * contrast
        )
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
def _two_rings(v: int, starts: Array, heads: Array, seen: Array, ring: Array) -> tuple[int, int]:
    """List `v`, its neighbors, then theirs. Return where the neighbors end, and the length."""
    ring[0], seen[v], count, inner, k = v, v, 1, 1, 0
    while k < inner:
        for a in range(starts[ring[k]], starts[ring[k] + 1]):
            if seen[heads[a]] != v:
                ring[count], seen[heads[a]] = heads[a], v
                count += 1
        inner = count if k == 0 else inner
        k += 1
    return inner, count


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
    colors: Array,
    scale: Array,
    weights: Array,
    outer: int,
    out: tuple[Array, ...],
) -> None:
    """Rank the classes at each pixel by the nearby superpixels, the like-colored ones most."""
    vertices, pixels, offsets, entries, leaning = band
    starts, heads, places, means, widths = graph
    classes, scores, shares, votes, evidence = opinions
    best, second, margin = out
    channels, _, height, width = colors.shape
    flat, one = colors.reshape(channels, -1), np.float32(1)
    near_scale, graph_scale, floor = one / weights[0] ** 2, one / weights[1] ** 2, weights[3]
    seen, ring = np.full(len(classes), -1, np.int64), np.empty(len(classes), np.int64)
    picks = np.empty(_CANDIDATES, np.int64)
    for k in range(len(vertices)):
        first, n = offsets[k], offsets[k + 1] - offsets[k]
        inner, count = _two_rings(vertices[k], starts, heads, seen, ring)
        options = _candidates(vertices[k], ring[:inner], classes, scores, votes, picks)
        own = np.empty((3 + channels, n), np.float32)
        for i in range(n):
            pixel = np.uint32(pixels[first + i])
            row = pixel // np.uint32(width)
            z = row // np.uint32(height)
            own[0, i], own[1, i] = z * scale[0], (row - z * height) * scale[1]
            own[2, i] = (pixel - row * width) * scale[2]
            for c in range(channels):
                own[3 + c, i] = flat[c, pixel]
        like, near = np.zeros((options + 1, n), np.float32), np.zeros((options + 1, n), np.float32)
        by_color, by_place = np.empty(n, np.float32), np.empty(n, np.float32)
        for other in ring[:count]:
            sharp = one / widths[other]
            for i in range(n):
                by_color[i] = one
            for c in range(channels):
                mean = means[other, c]
                for i in range(n):
                    by_color[i] += sharp * (own[3 + c, i] - mean) * (own[3 + c, i] - mean)
            pz, py, px = places[other, 0], places[other, 1], places[other, 2]
            for i in range(n):
                dz, dy, dx = own[0, i] - pz, own[1, i] - py, own[2, i] - px
                apart = dz * dz + dy * dy + dx * dx
                unlike, far = by_color[i] * (one + apart * near_scale), one + apart * graph_scale
                by_color[i], by_place[i] = sharp / (unlike * unlike), one / (far * far * far)
            for j in range(options + 1):
                share = shares[picks[j], other] if j < options else one
                score = scores[picks[j], other] if j < options else one
                for i in range(n):
                    like[j, i] += share * by_color[i]
                    near[j, i] += score * by_place[i]
        for i in range(n):
            top = runner = np.float32(-1e30)
            a = b = 0
            for j in range(options):
                total = weights[4] * np.log(like[j, i] / like[options, i] + floor)
                total += (
                    weights[2] * near[j, i] / near[options, i]
                    + evidence[picks[j], entries[first + i]]
                )
                total += leaning[first + i] * (picks[j] == outer)
                if total > top:
                    a, b, top, runner = j, a, total, top
                elif total > runner:
                    b, runner = j, total
            best[first + i], second[first + i], margin[first + i] = picks[a], picks[b], top - runner
