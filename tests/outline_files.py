"""Small files of outlines, as other programs write them."""

import json

import numpy as np

from tests.support import save

SIZE = (20, 30)


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def photographs(folder, *names):
    rng = np.random.default_rng(0)
    return [save(folder / name, rng.integers(0, 255, (*SIZE, 3), np.uint8)) for name in names]


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(*corners, **properties):
    geometry = {"type": "Polygon", "coordinates": [box(*corners)]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def coco(*annotations, images=("a.png",), size=SIZE, categories=("cell",)):
    return {
        "images": [
            {"id": n, "file_name": name, "height": size[0], "width": size[1]}
            for n, name in enumerate(images, 1)
        ],
        "annotations": [{"image_id": 1, "category_id": 1} | one for one in annotations],
        "categories": [{"id": n, "name": name} for n, name in enumerate(categories, 1)],
    }


def boxes_on(*images, **options):
    """COCO with a box on each image, whose width is the image's number."""
    boxes = ({"image_id": n, "bbox": [0, 0, n, 1]} for n in range(1, len(images) + 1))
    return coco(*boxes, images=images, **options)
