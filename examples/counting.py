"""Dab two of twelve nuclei that touch in pairs, and write a row for each in micrometers."""

import numpy as np
from skimage.draw import disk

import napari_egsis as egsis

rng = np.random.default_rng(0)
image = np.full((120, 240), 200.0)
for row in (30, 90):
    for column in (30, 52, 110, 132, 190, 212):
        image[disk((row, column), 12)] = rng.uniform(750, 850)
image += rng.normal(0, 15, image.shape)

seeds = np.zeros(image.shape, np.uint8)
seeds[28:33, 28:33] = seeds[88:93, 130:135] = 2
seeds[58:62, 10:230] = 1

objects = egsis.segment_objects(image, seeds)
table = egsis.measure(objects, image, spacing=(0.5, 0.5), units="um")
table.to_csv("nuclei.csv", index=False)
print(f"It finds {len(table)} nuclei, with a mean area of {table['area'].mean():.0f} µm².")
