"""Time and peak memory on large inputs, each in a process of its own."""

import numpy as np
from PIL import Image
from skimage import data

import napari_egsis as egsis
from benchmarks.common import in_fresh_process, peak_mebibytes, print_table, seconds
from napari_egsis.engine.warmup import warm_up


def photograph(megapixels, classes=2):
    """scikit-image's coffee cup, resized, with fresh noise."""
    height = round((megapixels * 1e6 / 1.5) ** 0.5)
    image = np.array(Image.fromarray(data.coffee()).resize((height * 3 // 2, height))) // 2
    image += np.random.default_rng(0).integers(0, 8, image.shape, np.uint8)
    seeds, tip = np.zeros(image.shape[:2], np.uint8), max(height // 50, 1)
    if classes == 2:
        seeds[tip * 5 : tip * 42, tip * 36 : tip * 37] = 2
        seeds[tip * 5 : tip * 45, tip * 4 : tip * 5] = seeds[tip * 5 : tip * 45, -tip:] = 1
    else:
        places = np.random.default_rng(0).integers(0, seeds.shape, (classes, 2))
        for label, (y, x) in enumerate(places, 1):
            seeds[y : y + 10, x : x + 10] = label
    return image, seeds


def _volume(side):
    image = np.random.default_rng(0).standard_normal((side,) * 3, np.float32)
    z, y, x = np.ogrid[(slice(-1, 1, side * 1j),) * 3]
    for plane, height in zip(image, z, strict=True):
        plane += 3 * (height**2 + y[0] ** 2 + x[0] ** 2 < 0.4)
    seeds, middle = np.zeros(image.shape, np.uint8), side // 2
    seeds[middle, middle, side // 3 : -side // 3], seeds[middle, 2] = 2, 1
    return image, seeds


def _measure(make, *arguments):
    warm_up()
    image, seeds = make(*arguments)
    return seconds(egsis.segment, image, seeds, repeats=3), peak_mebibytes()


def scale():
    warm_up()  # Or the first row would count the compiler's memory.
    series = [
        {f"Photograph, {n} megapixels": (photograph, n) for n in (0.24, 2.4, 24)},
        {f"Volume, {n}³ float32": (_volume, n) for n in (54, 116, 250)},
        {"200 classes, 4 megapixels": (photograph, 4, 200)},
    ]
    rows = []
    for sizes in series:
        before = None
        for title, task in sizes.items():
            time, peak = in_fresh_process(_measure, *task)
            rows.append(
                [title, f"{time:.2f}", f"{time / before:.1f}" if before else "", f"{peak:.0f}"]
            )
            before = time
    print_table("Scale", ["", "s", "Times the row above", "Peak MiB of the process"], rows)
