"""Segment a volume of thick slices from strokes in one slice, and measure the object."""

import numpy as np

import napari_egsis as egsis

# A ball with a radius of 12 µm, in slices that are three times as thick as a pixel is wide.
spacing = (1.5, 0.5, 0.5)
z, y, x = np.mgrid[-12:12, -40:40, -40:40]
truth = np.hypot(z * spacing[0], np.hypot(y * spacing[1], x * spacing[2])) < 12
image = truth + np.random.default_rng(0).normal(0, 0.08, truth.shape)

seeds = np.zeros(image.shape, np.uint8)
seeds[12, 38:42, 28:52] = 2
seeds[12, 4:7, 8:72] = 1

labels = egsis.segment(image, seeds, spacing=spacing)

size = np.count_nonzero(labels == 2) * np.prod(spacing)
found = egsis.score(labels, truth, spacing=spacing)
print(f"The ball measures {size:.0f} µm³, and should measure {4 / 3 * np.pi * 12**3:.0f} µm³.")
print(f"IoU {found.iou:.3f}, HD95 {found.hd95:.1f} µm")
