"""The surfaces of 3D objects as triangles, and binary STL files of them."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes

from napari_egsis.core.arrays import Array
from napari_egsis.io.access import PathLike, writing

Mesh = tuple[int, Array]
"""An object's id and its triangles as (triangle, corner, xyz), anticlockwise from outside."""
_LEVEL = 0.501
"""The surface lies just inside the voxels' faces, so that touching objects share no vertex."""
_HEADER_BYTES = 80
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def meshes_of(labels: Array, affine: Array) -> Iterator[Mesh]:
    """A closed surface for each id of a volume. `affine` takes (z, y, x, 1) to the world."""
    ids = np.union1d(labels[labels > 0], np.zeros(1, labels.dtype))
    numbers = ids.searchsorted(labels) if int(ids[-1]) > 2**16 else labels
    boxes = filter(None, ndimage.find_objects(numbers))
    for number, box in zip(ids[1:].tolist(), boxes, strict=True):
        inside = np.pad(labels[box] == number, 1)  # The margin closes it at the image's border.
        points, faces, *_ = marching_cubes(inside.astype(np.float32), _LEVEL)
        points = points.astype(float) + [span.start - 1 for span in box]
        triangles = (points @ affine[:3, :3].T + affine[:3, 3])[:, ::-1][faces]
        inside_out = np.linalg.det(triangles - triangles[0, 0]).sum() < 0
        yield number, triangles[:, ::-1] if inside_out else triangles


def write_stl(path: PathLike, meshes: Iterable[Mesh], remark: str) -> None:
    """Write all meshes into one file. STL has no units, so the header's `remark` names them.

    A triangle's two spare bytes hold its object's id, or 0 if that does not fit.
    """
    with writing(path) as file:
        count = 0
        file.write(remark.encode("ascii").ljust(_HEADER_BYTES)[:_HEADER_BYTES] + bytes(4))
        for number, triangles in meshes:
            records = np.zeros(len(triangles), _TRIANGLE)
            normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
            lengths = np.linalg.norm(normals, axis=1, keepdims=True)
            records["normal"] = normals / np.where(lengths, lengths, 1)
            records["corners"], records["attribute"] = triangles, number * (number < 2**16)
            file.write(records.tobytes())
            count += len(records)
        file.seek(_HEADER_BYTES)
        file.write(count.to_bytes(4, "little"))
