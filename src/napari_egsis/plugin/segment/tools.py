"""Put a tool in the user's hand: new seeds, a class, the brush, points, a box or a lasso."""

from collections.abc import Iterable
from typing import Any, Literal
from uuid import uuid4

import numpy as np
from napari.layers import Image, Labels, Layer, Points, Shapes

from napari_egsis.engine.evidence.seeds import BACKGROUND, OBJECT
from napari_egsis.engine.image.layout import check_size
from napari_egsis.errors import InputError
from napari_egsis.io.labels import single_channel
from napari_egsis.io.trimaps import seeds_from_trimap
from napari_egsis.plugin.layers.classes import Class, classes_of, colormap, usual_class
from napari_egsis.plugin.layers.layer_data import SHAPES_LOOK, seeds_data, trimap_data
from napari_egsis.plugin.layers.notes import companions, note, noted, notes
from napari_egsis.plugin.layers.transforms import (
    in_world_units,
    level_array,
    level_shapes,
    transform_of,
)
from napari_egsis.plugin.layers.work.alignment import aligned
from napari_egsis.plugin.layers.work.prompts import CLASS, point_classes
from napari_egsis.plugin.layers.work.regions import Region, region_grid, region_layer
from napari_egsis.plugin.layers.work.result_layer import make_room
from napari_egsis.plugin.layers.work.selection import Selection

Tool = Literal["brush", "points", "box", "lasso"]


class Tools:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self.region: Region = "whole image"
        self.level: int | None = None

    @property
    def classes(self) -> list[Class]:
        return classes_of(self._selection.seeds)

    @property
    def current(self) -> int | None:
        return self._selection.seeds and int(self._selection.seeds.selected_label)

    def adopt(self) -> None:
        """Make the chosen seeds a work of their own, in the classes' colors."""
        seeds = self._selection.seeds
        if "work" not in notes(seeds):
            if "role" not in notes(seeds):
                seeds.colormap = colormap(self.classes, background=True)
            note(seeds, role="seeds", work=uuid4().hex)

    def new_seeds(self) -> None:
        selection = self._selection
        grid, image = region_grid(selection, self.region, self.level), selection.image
        entries: dict[str, Any] = {"image": str(image.unique_id), "work": uuid4().hex}
        if grid != (whole := selection.whole(0)):
            entries["region"] = {
                "of": list(whole.space_shape),
                "level": grid.level,
                "window": [list(grid.window[a]) for a in whole.space],
            }
        empty, where = np.zeros(grid.shape, np.uint8), aligned(selection, grid)
        layer = Layer.create(
            *seeds_data(empty, f"{image.name} seeds", self.classes, entries, **where)
        )
        selection.viewer.layers.append(layer)
        selection.choose_seeds(layer)
        layer.brush_size = self._tip()
        self.choose_class(OBJECT)

    def from_trimap(self) -> None:
        """Make seeds of the selected layer, which stays as it is."""
        viewer = self._selection.viewer
        source = viewer.layers.selection.active
        if not isinstance(source, Image | Labels):
            raise InputError("Select the trimap's layer in the layer list first.")
        try:
            check_size("It", int(np.prod(level_shapes(source)[0])))
            levels = np.asarray(level_array(source))
            seeds = seeds_from_trimap(
                single_channel(levels) if levels.ndim > source.ndim else levels
            )
        except InputError as error:
            raise InputError(
                f"The selected layer '{source.name}' is not a trimap. {error}"
            ) from error
        source.visible = False
        note(source, role="trimap")
        viewer.layers.append(
            Layer.create(*trimap_data(seeds, f"{source.name} seeds", **transform_of(source)))
        )

    def choose_region(self, region: Region) -> None:
        self.region, image = region, self._selection.image
        if region == "drawn box" and image:
            layer = region_layer(self._selection) or self._shapes(
                "EGSIS region",
                noted("region"),
                in_world_units(transform_of(image), self._selection.viewer),
            )
            self._activate(layer, "add_rectangle")

    def choose_class(self, label: int) -> None:
        """Points stay in hand if they were; any other tool gives way to the brush."""
        selection = self._selection
        seeds = self._seeds()
        if seeds.editable:
            make_room(seeds, label)
            seeds.selected_label = label
        in_hand = selection.points and selection.viewer.layers.selection.active == selection.points
        self.use("points" if in_hand else "brush")

    def next_object(self) -> None:
        objects = [entry["id"] for entry in self.classes if entry["id"] != BACKGROUND]
        self.choose_class(
            next((label for label in objects if label > (self.current or 0)), objects[0])
        )

    def add_class(self) -> None:
        label = self.classes[-1]["id"] + 1
        self.edit_class(usual_class(label))
        self.choose_class(label)

    def edit_class(self, entry: Class) -> None:
        self._set_classes(
            [c for c in classes_of(self._seeds()) if c["id"] != entry["id"]] + [entry]
        )

    def learn_classes(self, painted: Iterable[int]) -> bool:
        """List the classes of ids that were painted without them. True if there were any."""
        classes = classes_of(self._selection.seeds, painted)
        if grown := classes != self.classes:
            self._set_classes(classes)
        return grown

    def use(self, tool: Tool) -> None:
        selection, seeds = self._selection, self._seeds()
        if tool == "brush":
            if not seeds.editable:
                raise InputError(
                    f"'{seeds.name}' cannot be painted in this view or form. Use the 2D view, "
                    "or press 'New seeds'."
                )
            self._activate(seeds, "paint")
            return
        where, work = aligned(selection, selection.grid()), notes(seeds)["work"]
        if tool == "points":
            if selection.points is None:
                name, metadata = f"{selection.image.name} points", noted("points", work=work)
                selection.points = Points(
                    ndim=len(where["scale"]),
                    name=name,
                    size=self._tip(),
                    metadata=metadata,
                    **where,
                )
                selection.viewer.layers.append(selection.points)
            self._load_points(selection.points, self.current or OBJECT)
            self._activate(selection.points, "add")
        else:
            name, metadata = f"{selection.image.name} box", noted("shapes", work=work)
            selection.shapes = selection.shapes or self._shapes(name, metadata, where)
            self._activate(
                selection.shapes, "add_rectangle" if tool == "box" else "add_polygon_lasso"
            )

    def _seeds(self) -> Any:
        if self._selection.seeds is None:
            self.new_seeds()
        self.adopt()
        return self._selection.seeds

    def _tip(self) -> int:
        """A brush that is easy to see when the whole of the seeds is on screen."""
        return max(2, round(max(level_shapes(self._selection.seeds)[0][-2:]) / 100))

    def _shapes(self, name: str, metadata: dict[str, Any], where: dict[str, Any]) -> Any:
        layer = Shapes(
            ndim=len(where["scale"]), name=name, metadata=metadata, **SHAPES_LOOK, **where
        )
        self._selection.viewer.layers.append(layer)
        return layer

    def _activate(self, layer: Any, mode: str) -> None:
        layer.visible = True
        self._selection.viewer.layers.selection.active = layer
        layer.mode = mode

    def _load_points(self, points: Any, label: int) -> None:
        points.selected_data = set()  # Or the last point would change its class too.
        points.features = points.features.assign(**{CLASS: np.array(point_classes(points), int)})
        points.feature_defaults = points.feature_defaults.assign(**{CLASS: label})
        points.current_face_color = self._color(label)

    def _color(self, label: int) -> str:
        return next(
            c["color"] for c in classes_of(self._selection.seeds, [label]) if c["id"] == label
        )

    def _set_classes(self, classes: list[Class]) -> None:
        selection = self._selection
        note(selection.seeds, classes=sorted(classes, key=lambda entry: entry["id"]))
        selection.seeds.colormap = colormap(classes, background=True)
        for result in companions(selection.viewer.layers, selection.seeds, "result"):
            result.colormap = colormap(classes, background=False)
        if selection.points and len(selection.points.data):
            selection.points.face_color = [
                self._color(label) for label in point_classes(selection.points)
            ]
