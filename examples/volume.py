"""Follow an object through a volume from strokes in one slice, and measure it."""

import numpy as np

import napari_egsis as egsis

# A vessel that winds through slices of 3 µm and ends, and a neighbour that looks the same.
spacing = (3, 0.5, 0.5)
z, y, x = np.mgrid[:16, :80, :96]
middle = 36 + 14 * np.sin(z / 3)
truth = (np.hypot(y - 40, x - middle) < 10) & (z < 13)
neighbour = np.hypot(y - 40, x - 71) < 10
image = (truth | neighbour) + np.random.default_rng(0).normal(0, 0.1, truth.shape)

seeds = np.zeros(image.shape, np.uint8)
seeds[0, 38:42, 30:42] = 2
seeds[0, 4:7, 8:88] = 1

labels = egsis.segment(image, seeds, spacing=spacing)

size, true_size = (np.count_nonzero(mask) * np.prod(spacing) for mask in (labels == 2, truth))
found = egsis.score(labels, truth, spacing=spacing)
print(f"The vessel measures {size:.0f} µm³, and should measure {true_size:.0f} µm³.")
print(f"IoU {found.iou:.3f}, HD95 {found.hd95:.1f} µm")
