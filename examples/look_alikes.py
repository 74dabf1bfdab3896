"""Mark one of twelve nuclei, and find the others with reach="image"."""

import numpy as np
from skimage.draw import disk
from skimage.measure import label

import napari_egsis as egsis

rng = np.random.default_rng(0)
image = rng.normal(200, 15, (180, 240))
for row in (30, 90, 150):
    for column in (30, 90, 150, 210):
        image[disk((row, column), rng.uniform(12, 17))] += rng.uniform(550, 650)

seeds = np.zeros(image.shape, np.uint8)
seeds[28:33, 22:39] = 2
seeds[58:62, 10:230] = 1

counts = {}
for reach in ("local", "image"):
    labels = egsis.segment(image, seeds, settings=egsis.Settings(reach=reach))
    counts[reach] = int(label(labels == 2).max())
    print(f"reach={reach!r} finds {counts[reach]} of the 12 nuclei.")
