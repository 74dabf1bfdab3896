"""Settle the unknown band of a trimap, and score the result beside the image-blind baseline."""

import numpy as np

import napari_egsis as egsis

# A five-lobed green leaf on brown ground.
y, x = np.mgrid[-100:100, -120:120]
radius = np.hypot(y, x)
truth = radius < 60 + 18 * np.cos(5 * np.arctan2(y, x))
image = np.where(truth[..., None], (70, 140, 60), (130, 100, 70))
image = image + np.random.default_rng(0).normal(0, 8, image.shape)

# A trimap has 255 for foreground, 128 for unknown, and 0 or 64 for background.
trimap = np.select([radius < 35, radius < 90], [255, 128], 0)
seeds = np.select([trimap == 255, trimap == 128], [2, 0], 1)

found = egsis.score(egsis.segment(image, seeds), truth, seeds=seeds)
baseline = egsis.score(egsis.nearest_seed(seeds), truth, seeds=seeds)

print(found.pairing)
for name, score in (("EGSIS", found), ("Baseline", baseline)):
    print(f"{name}: IoU {score.iou:.3f}, {score.band_error:.1%} of the band is wrong")
