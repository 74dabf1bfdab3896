"""Generate images of objects. Stains, sheets of cells and plain figures are painted here."""

import numpy as np
from scipy import ndimage
from scipy.special import expit
from skimage.segmentation import expand_labels, find_boundaries

from training.grains import grains
from training.noise import debris, fibres, field
from training.shapes import COMPACT, lay_out, log_uniform
from training.transmitted import transmitted


def scene(random):
    """An image with its channels last, its objects, a mask of unwanted things, and the family."""
    shares = {_fluorescence: 38, _tissue: 26, _sheet: 3, _figures: 5, transmitted: 19, grains: 9}
    paint = _pick(random, shares)
    family = _pick(random, _FAMILIES.get(paint, {"blob": 1}))
    radius = log_uniform(random, 2.4, 18) if family in COMPACT else log_uniform(random, 1.5, 6)
    if paint not in (_fluorescence, _figures):
        radius = log_uniform(random, 3.5, 15) if family in COMPACT else log_uniform(random, 2.2, 6)
    radius = log_uniform(random, 8, 18) if family == "spread" else radius
    side = int(np.clip(22 * radius, 112, 320)) if family in COMPACT else int(100 + 24 * radius)
    cover = random.uniform(0.12, 0.6) if paint is not _fluorescence else random.uniform(0.04, 0.5)
    cover = cover if family in (*COMPACT, "rod") else cover / 2
    clumping = random.uniform(0.1, 0.85)
    if family == "rod" and random.random() < 0.7:  # Bacteria grow as colonies.
        clumping = random.uniform(0.95, 1)
    spread = random.uniform(0.3, 0.75) if paint is grains else None
    bodies, labels = lay_out(random, side, radius, family, cover, clumping, spread)
    image, labels, unwanted = paint(random, bodies, labels, radius)
    image = np.atleast_3d(image)
    image = ndimage.gaussian_filter(image, (*[log_uniform(random, 0.35, 1.1)] * 2, 0))
    noise = random.normal(size=image.shape)
    noise = ndimage.gaussian_filter(noise, (*[random.uniform(0, 0.8)] * 2, 0))
    level = log_uniform(random, 0.004, _NOISE.get(paint, 0.13)) / noise.std()
    shot = random.uniform(0, 1)
    image = image + level * noise * np.sqrt(1 - shot + shot * image.clip(0.02))
    return image.astype(np.float32), labels, unwanted, family


def _pick(random, shares):
    weights = np.array(list(shares.values()))
    return list(shares)[random.choice(len(shares), p=weights / weights.sum())]


def _stain(random, bodies, labels, radius, hollow, variety):
    """How much dye each pixel holds, and how much of it the objects cover."""
    side = len(labels)
    dye, cover = np.zeros((2, side, side))
    grain = field(random, side, max(log_uniform(random, 0.04, 0.2) * radius, 0.5))
    grain += random.uniform(0, 1) * field(random, side, 0.3 * radius)
    spots = expit(6 * (field(random, side, random.uniform(0.1, 0.25) * radius) - 1.3))
    graininess, dome = log_uniform(random, 0.02, 0.35), random.uniform(0, 1)
    spotting = random.choice([0, -0.5, 0.8, 1.5], p=[0.35, 0.25, 0.3, 0.1]) * random.uniform(0.3, 1)
    softness, addition = log_uniform(random, 0.015, 0.12), random.choice([0, 0.3, 1])
    rim, blurred = random.uniform(0.06, 0.2), random.uniform(0, 0.3)
    for number, body in enumerate(bodies, 1):
        depth, window = body.depth, body.window
        level = np.exp(variety * random.normal()) * (radius / body.radius) ** (variety / 2)
        soft = max(softness * (2.2 if random.random() < blurred else 1), 0.25 / body.radius)
        soft, empty = min(soft, 0.16), hollow * random.uniform(0, 1) ** 0.6
        inner = 1 - dome * (1 - hollow) * 0.6 * (1 - depth.clip(0)) ** 2
        inner = inner * (1 - empty * expit((depth - 1.5 * rim) / (0.4 * rim)))
        own = graininess * random.uniform(0.5, 1.5) * (1 + empty)
        texture = np.exp(own * grain[window]) * (1 + spotting * spots[window] * (depth > 0.15))
        share = expit(depth / soft)
        values, mine = level * inner * texture * share, labels[window] == number
        added = dye[window] + values
        replaced = np.where(mine, values + (1 - share) * dye[window], dye[window])
        replaced = np.where(labels[window] == 0, added, replaced)
        dye[window] = addition * added + (1 - addition) * replaced
        cover[window] = np.maximum(cover[window], share)
    contacts = find_boundaries(expand_labels(labels, 2)) & (labels > 0)
    contacts &= ndimage.minimum_filter(expand_labels(labels, 2), 3) > 0
    seam = ndimage.gaussian_filter(contacts.astype(float), max(0.07 * radius, 0.6))
    seam *= (random.uniform(0, 0.45) + 0.15 * field(random, side, radius)).clip(0)
    return dye * (1 - seam / max(seam.max(), 0.7)), cover


def _fluorescence(random, bodies, labels, radius):
    side, hollow = len(labels), random.choice([0, 0.3, 0.8], p=[0.75, 0.17, 0.08])
    dye, cover = _stain(random, bodies, labels, radius, hollow, random.uniform(0.08, 0.6))
    glow = random.uniform(0, 0.35)
    blurred = ndimage.gaussian_filter(dye, random.uniform(0.2, 0.9) * radius)
    image = (1 - glow) * dye + glow * blurred
    if random.random() < 0.35:  # The cytoplasm shows too.
        around = ndimage.gaussian_filter(cover, random.uniform(0.6, 1.8) * radius)
        around = expit(3 * (around / (around.max() + 1e-9) * 4 - 1.2 + fibres(random, side, 20)))
        around = around > 0.5 if random.random() < 0.4 else around
        image += log_uniform(random, 0.03, 0.5) * ndimage.gaussian_filter(1.0 * around, 1.2)
    image += log_uniform(random, 0.003, 0.12) * field(random, side, random.uniform(1, 6) * radius)
    image += debris(random, side, radius) + random.uniform(0, 0.4)
    image *= np.exp(random.uniform(0, 0.25) * field(random, side, side / 5))
    return image.clip(0, log_uniform(random, 1.3, 10)), labels, np.zeros(labels.shape, bool)


def _tissue(random, bodies, labels, radius):
    """Draw haematoxylin and eosin staining, by the law of Beer and Lambert."""
    side, hollow = len(labels), random.choice([0.15, 0.5, 0.75, 0.9])
    dye, cover = _stain(random, bodies, labels, radius, hollow, random.uniform(0.15, 0.45))
    near = ndimage.gaussian_filter(cover, random.uniform(0.3, 1.2) * radius)

    def patches(scale, share):
        values = field(random, side, scale * radius) + 0.2 * field(random, side, 0.15 * radius)
        return expit(log_uniform(random, 3, 14) * (values - np.quantile(values, 1 - share)))

    stroma, grain = patches(3, random.uniform(0, 0.9)), log_uniform(random, 0.08, 0.45)
    mottle = field(random, side, max(0.08 * radius, 0.6)) + field(random, side, 0.3 * radius)
    texture = np.exp(grain * (1.3 * stroma * fibres(random, side, radius) + (1 - stroma) * mottle))
    lumen = patches(2.5, random.uniform(0, 0.3)) * (1 - 2 * near).clip(0)
    gaps = np.maximum(lumen, patches(0.5, random.uniform(0, 0.45) ** 2) * random.uniform(0.5, 1))
    if random.random() < 0.3:  # Clear cells, with membranes between them.
        cells = expand_labels(labels, random.uniform(0.3, 1.6) * radius)
        walls = ndimage.gaussian_filter(find_boundaries(cells).astype(float), 0.1 * radius)
        gaps = np.maximum(gaps, (cells > 0) * random.uniform(0.3, 1) * (1 - patches(2, 0.4)))
        gaps *= 1 - walls / (walls.max() + 1e-9)
    flesh = texture * (1 - gaps) * np.exp(0.2 * field(random, side, 2 * radius))
    haze = log_uniform(random, 0.06, 0.5) * (0.5 + random.uniform(0, 1.5) * near)
    blue = dye + haze * flesh * (1 - random.uniform(0.2, 0.9) * cover)
    strands = expit(4 * (fibres(random, side, radius) - 2)) * patches(1.5, 0.3)
    blue += random.uniform(0, 0.6) * strands * (1 - cover) + debris(random, side, radius)
    pink = flesh * (1 + random.uniform(0, 1) * stroma) * (1 - random.uniform(0.1, 0.8) * cover)
    unwanted = np.zeros(labels.shape, bool)
    if random.random() < 0.3:  # Red blood cells.
        unwanted = (lay_out(random, side, 0.6 * radius, "blob", 0.03, 0.8)[1] > 0) & (labels == 0)
        pink += random.uniform(0.5, 2.5) * ndimage.gaussian_filter(unwanted.astype(float), 0.8)
    colors = np.array([[0.65, 0.72, 0.35], [0.1, 0.9, 0.35]]) * random.uniform(0.7, 1.3, (2, 3))
    doses = log_uniform(random, 0.8, 2.4), log_uniform(random, 0.08, 0.9)
    image = np.exp(-(np.dstack([blue, pink]) * doses) @ colors)
    return (image.mean(axis=2) if random.random() < 0.12 else image), labels, unwanted


def _sheet(random, _bodies, labels, radius):
    """Draw cells that fill the space, and show mostly by the walls between them."""
    side, labels = len(labels), expand_labels(labels, random.uniform(0.3, 1.2) * radius)
    walls = ndimage.gaussian_filter(find_boundaries(labels).astype(float), random.uniform(0.5, 1.3))
    walls *= np.exp(random.uniform(0, 0.4) * field(random, side, radius / 2)) / walls.max()
    levels = random.uniform(0, 0.6) * np.exp(0.25 * random.normal(size=labels.max() + 1))
    levels[0] = random.choice([0, 0, 0.3])
    image = levels[labels] + log_uniform(random, 0.02, 0.15) * field(random, side, 0.2 * radius)
    return 1 + image + random.choice([-0.7, 0.8]) * walls, labels, np.zeros(labels.shape, bool)


def _figures(random, _bodies, labels, radius):
    """Draw two kinds of objects of any color and texture, of which only one is wanted."""
    side, channels = len(labels), random.choice([1, 3])
    other = random.random(labels.max() + 1) < random.choice([0, 0.25, 0.5])
    other[:4] = False
    colors = random.uniform(0, 1, (3, channels))
    while min(np.linalg.norm(colors[1] - colors[[0, 2]], axis=1)) < 0.22:
        colors = random.uniform(0, 1, (3, channels))
    kinds, strengths = (labels > 0) * (1 + other[labels]), random.uniform(0, 0.12, 3)
    if random.random() < 0.25:  # Only the texture tells.
        colors[1], strengths = colors[0] + random.normal(0, 0.03), np.array([0.03, 0.2, 0.03])
    textures = [field(random, side, log_uniform(random, 0.5, 0.3 * radius + 0.5)) for _ in range(3)]
    image = colors[kinds] + (strengths[kinds] * np.choose(kinds, textures))[..., None]
    image += (labels > 0)[..., None] * random.normal(0, 0.03, (labels.max() + 1, channels))[labels]
    edges = ndimage.gaussian_filter(find_boundaries(labels).astype(float), 0.7)
    image += (edges * random.normal(0, 0.2) + 0.04 * field(random, side, 3 * radius))[..., None]
    return image + 0.3, labels * ~other[labels], other[labels]


_FAMILIES = {
    _fluorescence: {
        "blob": 64,
        "polygon": 5,
        "spread": 4,
        "rod": 7,
        "worm": 3,
        "tree": 7,
        "star": 10,
    },
    _figures: {"blob": 30, "polygon": 14, "rod": 12, "worm": 12, "tree": 15, "star": 17},
    transmitted: {"blob": 18, "spread": 36, "rod": 22, "worm": 22, "star": 2},
    grains: {"blob": 3, "polygon": 1},
}
_NOISE = {_tissue: 0.03, transmitted: 0.06, grains: 0.03}
"""The most camera noise, where it is less than usual."""
