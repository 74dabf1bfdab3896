"""In place of SAM, for tests in which its skill is not the point."""

import numpy as np
from skimage.measure import label
from skimage.transform import resize

from napari_egsis.engine.image.intensity import MAX_LEVEL
from napari_egsis.engine.sam import method
from napari_egsis.engine.sam.crops import CELLS
from napari_egsis.engine.sam.embeddings import EmbeddingCache
from napari_egsis.engine.sam.predictor import FIRST_CORNER, INSIDE, Mask


class StandIn:
    """Its object is all that differs from the usual level, and hangs together with the prompt."""

    def __init__(self, given):
        grey = resize(given.levels.mean(axis=0), (CELLS, CELLS), order=1, anti_aliasing=False)
        self.pieces = label(np.abs(grey - np.median(grey)) > MAX_LEVEL / 5)

    def masks(self, prompt):
        points = np.array(prompt.points)
        places = points[points[:, 2] == INSIDE, :2]
        if points[0, 2] == FIRST_CORNER:
            places = np.vstack([places, points[:2, :2].mean(axis=0)])
        wanted = self.pieces[*(places * CELLS).astype(int).clip(0, CELLS - 1).T]
        odds = np.where(np.isin(self.pieces, wanted[wanted > 0]), np.float32(8), np.float32(-8))
        return [Mask(odds, 0.9)] * 4


def install(monkeypatch, network=StandIn):
    monkeypatch.setattr(method, "Predictor", network)
    monkeypatch.setattr(method, "EMBEDDINGS", EmbeddingCache(12))
