"""Cut a cup and saucer out of a photograph with a few strokes, and write cup.png."""

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

import napari_egsis as egsis

image = data.coffee()  # By Rachel Michetti (CC0).

# Seeds are an image of class ids: 0 is unlabelled, 1 background and 2 the object.
canvas = Image.new("L", (image.shape[1], image.shape[0]))
pen = ImageDraw.Draw(canvas)
pen.line([(240, 40), (290, 150), (290, 270), (250, 350), (110, 250), (130, 170)], 2, width=8)
pen.line([(425, 110), (455, 200), (370, 290)], 2, width=8)
pen.line([(130, 25), (40, 120), (45, 340), (130, 385)], 1, width=8)
pen.line([(460, 30), (550, 190), (450, 375)], 1, width=8)
seeds = np.array(canvas)

labels = egsis.segment(image, seeds)

cup = labels == 2
Image.fromarray(np.dstack([image, cup * np.uint8(255)])).save("cup.png")
print(f"Wrote cup.png. The cup and saucer cover {cup.mean():.0%} of the photograph.")
