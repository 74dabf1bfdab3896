"""Read what the commands write, as another program would: with each format's own library."""

import json
from pathlib import Path

import nibabel
import numpy as np
import tifffile
import zarr
from PIL import Image


def pixels(path):
    """The labels at full resolution, with their axes in the order T, Z, Y, X."""
    name = str(path)
    if Path(path).is_dir():
        group = zarr.open_group(name, mode="r")
        attributes = group.attrs.get("ome", group.attrs)
        return np.squeeze(group[attributes["multiscales"][0]["datasets"][0]["path"]][...])
    if name.endswith((".nii", ".nii.gz")):
        return np.squeeze(np.asarray(nibabel.load(name).dataobj).T)
    return tifffile.imread(name) if name.endswith(".tif") else np.array(Image.open(name))


def record(path):
    """The JSON record of a result in a Zarr folder, an ImageJ hyperstack or a plain TIFF."""
    if Path(path).is_dir():
        return zarr.open_group(str(path), mode="r").attrs["egsis"]
    with tifffile.TiffFile(path) as tiff:
        if tiff.is_imagej:  # It has a pixel size.
            return json.loads(tiff.imagej_metadata["egsis"])
        return json.loads(tiff.pages.first.description)["egsis"]
