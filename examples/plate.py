"""Paint on one well, and segment others of another exposure, an empty one among them."""

import numpy as np
from skimage.draw import disk
from skimage.measure import label

import napari_egsis as egsis

rng = np.random.default_rng(0)


def well(nuclei, exposure):
    image = rng.normal(200, 15, (180, 240))
    for number in range(nuclei):
        centre = 30 + 60 * (number // 4), 30 + 60 * (number % 4)
        image[disk(centre, rng.uniform(12, 17))] += rng.uniform(400, 700)
    return exposure * image


seeds = np.zeros((180, 240), np.uint8)
seeds[28:33, 22:39] = seeds[88:93, 142:159] = 2
seeds[58:62, 10:230] = 1
egsis.write_classifier("nuclei.classifier", egsis.fit([well(12, 1)], [seeds]))

classifier = egsis.read_classifier("nuclei.classifier")
wells = [well(7, 0.2), well(10, 30), well(0, 1)]
counts = [int(label(classifier.predict(image) == 2).max()) for image in wells]
print(f"Of 7, 10 and 0 nuclei, it finds {counts}.")
