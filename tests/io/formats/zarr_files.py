"""Write OME-Zarr 0.4 images, slides as bioformats2raw lays them out, and plates."""

import zarr

_TYPES = {"t": "time", "c": "channel"}


def write_image(path, pixels, axes, name=""):
    group = zarr.open_group(path, mode="a", zarr_format=2)
    group.create_array("0", data=pixels)
    scale = {"type": "scale", "scale": [1.0] * pixels.ndim}
    group.attrs["multiscales"] = [
        {
            "version": "0.4",
            "name": name,
            "axes": [{"name": axis, "type": _TYPES.get(axis, "space")} for axis in axes],
            "datasets": [{"path": "0", "coordinateTransformations": [scale]}],
        }
    ]
    return path


def write_slide(path, planes, *, in_xml=False):
    """Older versions have the images' names only in the OME-XML."""
    root = zarr.open_group(path, zarr_format=2, attributes={"bioformats2raw.layout": 3})
    root.create_group("OME")
    if in_xml:
        images = "".join(f'<Image Name="{name}"/>' for name in planes)
        (path / "OME" / "METADATA.ome.xml").write_text(f'<OME xmlns="urn:ome">{images}</OME>')
    for number, (name, plane) in enumerate(planes.items()):
        write_image(path / str(number), plane[None, None, None], "tczyx", "" if in_xml else name)
    return path


def write_plate(path, planes):
    """With one field in each well."""
    wells = [{"path": well} for well in planes]
    root = zarr.open_group(path, zarr_format=2, attributes={"plate": {"wells": wells}})
    for well, plane in planes.items():
        root.create_group(well, attributes={"well": {"images": [{"path": "0"}]}})
        write_image(path / well / "0", plane, "yx")
    return path
