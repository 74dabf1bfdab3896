"""Take up the layers that this plugin's reader and samples add. No other layer is taken unasked."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any
from weakref import WeakSet

import numpy as np
from napari.layers import Labels

from napari_egsis.core.labels import LabelStore
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.seeds import read_seeds
from napari_egsis.errors import InputError
from napari_egsis.io.settings_file import settings_from
from napari_egsis.plugin.layers.axes import ImageAxes, image_layers
from napari_egsis.plugin.layers.notes import holds_objects, is_duplicate, note, notes, role
from napari_egsis.plugin.layers.painted_on import check_layer_painted_on
from napari_egsis.plugin.layers.transforms import level_array, level_shapes, transform_of
from napari_egsis.plugin.layers.views.opened import OPENED, Opened
from napari_egsis.plugin.layers.views.viewpoint import look_at
from napari_egsis.plugin.workspace.choosing import begin
from napari_egsis.plugin.workspace.splitting import follow_split
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation, Truth
from napari_egsis.project.classes import Class, completed, merged
from napari_egsis.project.document import Document
from napari_egsis.project.edits.classes import with_class_ids
from napari_egsis.project.edits.definitions import used_classes
from napari_egsis.project.edits.pixel_size import follow_folder
from napari_egsis.project.edits.setup import job_for
from napari_egsis.project.images import ProjectImage
from napari_egsis.project.view import Look, View
from napari_egsis.workflows.steps.outlining import OutlineStep


class Arrivals:
    def __init__(self, workspace: Workspace, use: Callable[[Document, Any], None]) -> None:
        """`use` is called to replace the workspace's project."""
        self._workspace, self._viewer, self._use = workspace, workspace.viewer, use
        self._known: WeakSet[Any] = WeakSet()
        self._refused: WeakSet[Any] = WeakSet()
        workspace.layers_changed.connect(self.take)
        workspace.images.found.connect(self._size)

    def take(self) -> None:
        workspace = self._workspace
        new = [layer for layer in self._viewer.layers if layer not in self._known]
        self._known.update(new)
        follow_split(workspace, new)
        for layer in new:
            if layer not in self._viewer.layers or is_duplicate(layer):
                continue
            try:
                if isinstance(opened := layer.metadata.get(OPENED), Opened):
                    self._take_project(opened.project)
                elif layer in image_layers(self._viewer) and "opened" in notes(layer):
                    self._take_case(layer)
                elif _are_seeds(layer):
                    self._take_seeds(layer, self._axes_under(layer), ())
            except InputError as error:
                self._known.discard(layer)  # Try again, since the layer's image may come later.
                if layer not in self._refused:
                    self._refused.add(layer)
                    workspace.problems.refuse(str(error))
            workspace.pull(everything=False)

    def _size(self, image: ProjectImage) -> None:
        """An image of the folder gets the folder's pixel size, however it was opened."""
        images = self._workspace.images
        if follow_folder(self._workspace.project, image):
            images.push(image)
            if (layer := images.layer(image)) in self._viewer.layers:
                look_at(self._viewer, layer)

    def _take_project(self, project: Document) -> None:
        parts = {}
        for layer in self._viewer.layers:
            opened = layer.metadata.get(OPENED)
            if opened and opened.project is project and not is_duplicate(layer):
                parts[layer.metadata.pop(OPENED).part] = layer
        try:
            self._use(project, parts)
        except InputError:
            for layer in parts.values():
                self._viewer.layers.remove(layer)
            raise

    def _take_case(self, image: Any) -> None:
        """Take up a case's image with its truth and seeds, whose layers lie right above it."""
        workspace, layers = self._workspace, list(self._viewer.layers)
        above = layers[layers.index(image) + 1 :]
        truths = list(takewhile(lambda x: role(x) == "truth" and "opened" in notes(x), above))
        case = notes(image).pop("opened")
        axes = ImageAxes.usual(self._viewer, image)
        workspace.images.bind(workspace.images.image(image), image, owned=True)
        seeds = next(filter(_are_seeds, above[len(truths) :][:1]), None)
        if seeds:
            self._take_seeds(seeds, _as_noted(axes, seeds), truths, case)
        elif annotation := begin(workspace, axes):
            self._add(replace(annotation, case=case), truths, {})

    def _take_seeds(self, seeds: Any, axes: ImageAxes, truths: Any, case: str = "") -> None:
        noted, grid = notes(seeds), axes.under(seeds)
        check_size(f"'{seeds.name}'", int(np.prod(grid.shape)))
        strokes = grid.joined(np.asarray(level_array(seeds)))
        annotation, project = self._workspace.blank(axes, grid), self._workspace.project
        ids: list[int] = []
        with suppress(InputError):
            ids = read_seeds(strokes, strokes.shape).ids.tolist()
        if own := "settings" in noted:
            annotation = replace(annotation, settings=settings_from(noted["settings"]))
        annotation = replace(
            annotation,
            strokes=annotation.strokes.write(strokes),
            strokes_mark_box=noted.get("box", False),
            case=case,
        )
        if not annotation.step.shared and (own or annotation.step is OutlineStep):
            annotation = replace(
                annotation, job=job_for(annotation.settings, len(completed((), ids)))
            )
        named = [Class(**entry) for entry in noted.get("classes", [])]
        classes, moves = merged(project.classes, named, used_classes(project))
        if own and not project.has_work:
            classes = completed(named)
        elif moves and all(holds_objects(x) or _has_only(x, ids) for x in truths):
            for truth in (x for x in truths if not holds_objects(x)):  # It is paired by its ids.
                new = [moves.get(n, n) for n in range(max(ids) + 1)]
                truth.data = np.array(new, np.min_scalar_type(max(new)))[truth.data]
            annotation, ids = with_class_ids(annotation, moves), [moves.get(n, n) for n in ids]
        else:
            classes = project.classes if moves else classes
        project.adopt(completed(classes, ids))
        note(seeds, work=annotation.id)
        self._workspace.project.views[annotation.id] = View(
            {"seeds": Look(seeds.name, seeds.opacity)}
        )
        fits = tuple(seeds.data.shape) == grid.shape and isinstance(seeds.data, np.ndarray)
        fits = fits and np.array_equal(strokes, annotation.strokes.read())
        if not fits:
            self._viewer.layers.remove(seeds)
        self._add(annotation, truths, {"seeds": seeds} if fits else {})

    def _add(self, annotation: Annotation, truths: Any, found: dict[str, Any]) -> None:
        found |= {f"truth {number}": layer for number, layer in enumerate(truths)}
        annotation = replace(annotation, truths=tuple(map(_truth, truths)))
        self._workspace.add(annotation, found, passing=self._workspace.browsing)

    def _axes_under(self, seeds: Any) -> ImageAxes:
        """The axes of the nearest image that the seeds fit, preferring visible ones below them."""
        layers, present = self._viewer.layers, self._workspace.axes
        images = sorted(
            image_layers(self._viewer),
            key=lambda x: (not x.visible, (layers.index(seeds) - layers.index(x)) % len(layers)),
        )
        errors = [InputError(f"Open the image that '{seeds.name}' belongs to.")]
        for image in images:
            known = present and present.layer is image
            axes = _as_noted(
                present if present and known else ImageAxes.usual(self._viewer, image), seeds
            )
            try:
                axes.under(seeds)
                check_layer_painted_on(seeds, axes)
            except InputError as error:
                errors.insert(-1, error)
            else:
                return axes
        raise errors[0]


def _has_only(layer: Any, ids: list[int]) -> bool:
    return bool(ids) and bool(np.isin(layer.data, [0, *ids]).all())


def _are_seeds(layer: Any) -> bool:
    """Whether a layer holds new seeds, and not an annotation's that a script has put back."""
    mine = role(layer) == "seeds" and "work" not in notes(layer)
    return isinstance(layer, Labels) and mine and not is_duplicate(layer)


def _as_noted(axes: ImageAxes, seeds: Any) -> ImageAxes:
    """The axes with the options that the seeds were saved with, if the image allows them."""
    noted, axis = notes(seeds), notes(seeds).get("channel_axis", axes.channel_axis)
    fits = len(level_shapes(axes.layer)[0]) - (axis == 0) <= seeds.ndim
    stack = noted.get("stack", axes.stack)
    return replace(axes, channel_axis=axis if fits else axes.channel_axis, stack=stack)


def _truth(layer: Any) -> Truth:
    notes(layer).pop("opened")
    options = transform_of(layer) | {"name": layer.name, "visible": layer.visible}
    return Truth(LabelStore.of(np.asarray(layer.data)), options, dict(notes(layer)))
