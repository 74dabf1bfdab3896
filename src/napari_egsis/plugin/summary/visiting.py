"""Go from a row of the summaries to its image, its frame and its object."""

import pandas as pd

from napari_egsis.errors import InputError
from napari_egsis.measuring.plots.report import first_image
from napari_egsis.plugin.layers import canvas
from napari_egsis.plugin.layers.transforms import level_shapes
from napari_egsis.plugin.workspace.choosing import go_to, on_offer
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.workflows.exports.masks import box_of
from napari_egsis.workflows.exports.measurement import Measurement


class Visits:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._framed = workspace, ""
        self._marker = canvas.Marker(workspace.viewer, "object of the plot", ("yellow",))

    def go_to(self, row: pd.DataFrame, images: pd.DataFrame) -> str:
        """Show the one row of a table, and return its image's name.

        A well leads to its first image or, if one of its images is shown, to the next.
        """
        workspace, values = self._workspace, row.iloc[0]
        offered, shown = on_offer(workspace), workspace.present and workspace.present.id
        if not (name := values.get("image")):
            own = list(images["image"][images["well"] == values["well"]].unique())
            here = next(
                (n for n, one in enumerate(own) if shown and offered.get(one) == shown), None
            )
            first = images["image"].iloc[first_image(images, values["well"])]
            name = first if here is None else own[(here + 1) % len(own)]
        if name not in offered:
            raise InputError(f"The image {name} is not in the project now. Press Update.")
        self.clear()
        if offered[name] != shown:
            go_to(workspace, offered[name])
        self._look_at(row)
        return name

    def follow(self) -> None:
        """Take the frame away when the user leaves its image."""
        present = self._workspace.present
        if self._framed and self._framed != (present and present.id):
            self.clear()

    def clear(self) -> None:
        self._framed = ""
        self._marker.clear()

    def _look_at(self, row: pd.DataFrame) -> None:
        """Only the row's box is used, since the image's objects may still be being found."""
        workspace, row = self._workspace, row.dropna(axis="columns")
        present, layers = workspace.present, workspace.layers
        layer = layers and (layers.get("result") or layers.get("kept") or layers.get("seeds"))
        if not (present and layer):
            return
        measurement = Measurement.of(present, workspace.project.snapshot())
        names, shape = measurement.geometry.names, level_shapes(layer)[0]
        row = row if "T" in names else row.drop(columns="frame", errors="ignore")
        if "bbox_start_x" not in row or not row["pixels"].iloc[0]:
            if "frame" in row:
                workspace.viewer.dims.set_current_step(measurement.axis("T"), row["frame"].iloc[0])
            return
        row = row.filter(regex="^(bbox_|frame$|plane$)").astype(int)
        box = box_of(measurement, row, shape)
        canvas.go_to(workspace.viewer, layer, box, measurement.axis("C") if "C" in names else None)
        if frame := canvas.frame_of(box, [measurement.axis(name) for name in "YX"]):
            self._marker.show(layer, [frame[0]], frame[1])
            self._framed = present.id
