"""How well five dabs find generated spots, beside scikit-image's `blob_log` at its best."""

import numpy as np
from scipy import ndimage
from skimage.feature import blob_log

from benchmarks.common import print_table, seconds
from napari_egsis.engine.spots.arrays import find_spots
from napari_egsis.engine.spots.model import SpotModel
from tests import spots as generated

_DRAWS = range(100, 105)
_STACK = {"shape": (24, 96, 96), "count": 60}
_SCENES = {
    "Sigma 1": {"sigma": 1.0, "count": 150},
    "Sigma 2.5, clicks": {"sigma": 2.5, "count": 50, "brush": 0},
    "Crowded": {"sigma": 1.3, "count": 450},
    "Pairs 3.5 sigmas apart": {"sigma": 1.3, "pairs": 3.5, "apart": 6},
    "Peaks of 5 to 30, mixed sizes": {"sigma": 1.8, "spread": 6, "sizes": 1.4},
    "Uneven background, wide brush": {"sigma": 1.1, "haze": 5, "brush": 7},
    "In textured nuclei": {"sigma": 1.3, "nuclei": 6, "texture": 0.02},
    "Up to the nuclei's edges": {"sigma": 1.1, "nuclei": 2, "texture": 0.03, "rim": 1},
    "3D, sigma 1": {**_STACK, "sigma": 1.0},
    "3D, long in z, uneven": {**_STACK, "sigma": (2.5, 1.2, 1.2), "haze": 2},
    "3D, in nuclei": {
        "shape": (18, 144, 144),
        "sigma": (0.9, 1.2, 1.2),
        "nuclei": 5,
        "texture": 0.02,
    },
}


def best_blob_log(scene):
    """The F1 of `blob_log` with the threshold and the sigma that suit this very image best.

    It runs once for each sigma, and a higher threshold then keeps the blobs that respond more.
    """
    best, image = 0.0, scene.image.astype(float)
    for sigma in (scene.sigma * share for share in (1, 1.2, 1.5)):
        response = -ndimage.gaussian_laplace(image, sigma) * sigma.mean() ** 2
        tops = response[response == ndimage.maximum_filter(response, 3)]
        least = np.sort(tops)[-4 * len(scene.places) :][0]
        blobs = blob_log(image, sigma, sigma, 1, max(least, 0), overlap=1)[:, : image.ndim]
        blobs = blobs[np.argsort(-response[*blobs.astype(int).T])]
        counts = np.unique(np.linspace(0.5, 1.5, 101) * len(scene.places) // 1).astype(int)
        best = max(best, *(scene.f1(blobs[:count]) for count in [*counts, len(blobs)]))
    return best


def _volume(array):
    return array.reshape((1,) * (3 - array.ndim) + array.shape)


def _scores(draw, options):
    """Both F1, and our spots in a control that has twice the light and no spots."""
    scene = generated.spots(draw, **options)
    pixels, seeds = _volume(scene.image)[None], _volume(scene.seeds)
    model = SpotModel.fit([(pixels, seeds)], (1, 1, 1))
    control = generated.spots(draw + 1000, **{**options, "count": 0, "level": 200.0})
    peaks = model.detect(pixels, seeds, (1, 1, 1))[1][:, -scene.image.ndim :]
    false = model.detect(_volume(control.image)[None], None, (1, 1, 1))[1]
    return scene.f1(peaks), best_blob_log(scene), len(false)


def spots():
    found = {
        name: np.mean([_scores(draw, options) for draw in _DRAWS], axis=0)
        for name, options in _SCENES.items()
    }
    found["Mean"] = np.mean(list(found.values()), axis=0)
    rows = [[name, f"{a:.3f}", f"{b:.3f}", f"{c:.1f}"] for name, (a, b, c) in found.items()]
    print_table("Spots", ["Scene", "F1", "Best F1 of `blob_log`", "Spots in a control"], rows)
    scene = generated.spots(0, (1024, 1024), count=500)
    ours = seconds(find_spots, scene.image, scene.seeds, repeats=2)
    theirs = seconds(blob_log, scene.image, 1, 3, 5, 12, repeats=2)
    row = [f"{ours:.1f} s", f"{ours / theirs:.1f}"]
    print_table("Spots in a megapixel", ["Learning and finding", "Times `blob_log`'s"], [row])
