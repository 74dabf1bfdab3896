"""Write the 3D objects of one image as meshes, in the physical coordinates of that image."""

from collections.abc import Iterator
from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.meshes import Mesh, meshes_of, write_stl
from napari_egsis.measuring.columns import PIXEL, unit_name
from napari_egsis.measuring.units import LITRES, in_unit
from napari_egsis.workflows.exports.selection import Selection


def write_meshes(path: Path, selection: Selection) -> str:
    """Write one STL file or, for a time-lapse, one for each frame."""
    measurement, stack = selection.measurement, selection.stack
    if measurement.stack != "volume" or stack.shape[1] == 1:
        raise InputError(
            f"Meshes need 3D objects, and those of '{measurement.name}' lie in planes. Choose "
            "another format, or segment a stack of slices as a volume."
        )
    # With ml, the meshes would be in centimeters, and would not fit their image.
    chosen = None if selection.options.unit in LITRES else selection.options.unit
    geometry = in_unit(measurement.image.sampled(measurement.grid), chosen)
    unit = unit_name(geometry)
    # 3D Slicer reads this word in the header, and otherwise mirrors a scan's meshes.
    remark = f"napari-egsis unit={unit}" + " SPACE=RAS" * bool(geometry.direction)

    def meshes(frame: int) -> Iterator[Mesh]:
        for mesh in meshes_of(stack[frame], geometry.affine()):
            selection.tick()
            yield mesh

    said = f"The meshes are in {unit}s." if geometry.unit or unit == PIXEL else ""
    if len(stack) == 1:
        write_stl(path, meshes(0), remark)
        return said
    names = [
        f"{path.stem}_t{measurement.start('T') + t:04}{path.suffix}" for t in range(len(stack))
    ]
    for frame, name in enumerate(names):
        write_stl(path.with_name(name), meshes(frame), remark)
    return f"{said} Each frame has its own file, such as {names[0]}.".strip()
