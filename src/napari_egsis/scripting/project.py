"""`open_project`, and the project that it gives."""

import os
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from napari_egsis.batch.jobs import Row, stages_of
from napari_egsis.batch.resuming import Format
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.classifier.classifier import Classifier, model_of
from napari_egsis.engine.image.layout import as_arraylike
from napari_egsis.engine.progress import silent
from napari_egsis.errors import InputError
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.listing import list_images
from napari_egsis.io.plate_map import read_plate_map
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.matching import with_axes_from_labels
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.io.source.pixel_size import PixelSize
from napari_egsis.measuring.units import table_unit
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.classes import completed
from napari_egsis.project.document import Document
from napari_egsis.project.edits import definitions
from napari_egsis.project.edits.pixel_size import follow_folder, set_pixel_size
from napari_egsis.project.folder import Folder
from napari_egsis.project.images import ProjectImage
from napari_egsis.project.storage.files import check_unchanged, read_project, save_project
from napari_egsis.scripting.assay import Assay
from napari_egsis.scripting.objects import Objects
from napari_egsis.workflows.analysis.analyser import Analyser
from napari_egsis.workflows.exports.formats import ExportFormat, Mask, format_for
from napari_egsis.workflows.exports.names import named, unique_name
from napari_egsis.workflows.exports.report import failures_in, notes_on
from napari_egsis.workflows.exports.selection import TableOptions
from napari_egsis.workflows.runner import StepRunner
from napari_egsis.workflows.workflow import (
    blank_annotation,
    classifier_of,
    image_list,
    read_image,
    template_of,
)

PathLike = str | os.PathLike[str]


def open_project(path: PathLike | None = None) -> "Project":
    """Open a project that the Segment dock or Python saved, or start an empty one.

    Parameters
    ----------
    path : str or path-like, optional
        A ``.egsis`` file of any release. It changes only when the project is saved.

    Returns
    -------
    project : Project
        Its images, object sets and tables, with the edits and exports of the window.

    Raises
    ------
    InputError
        If the file cannot be read.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> y, x = np.mgrid[:64, :96]
    >>> image = sum(np.hypot(y - 32, x - middle) < 10 for middle in (16, 48, 80))
    >>> seeds = np.zeros(image.shape, np.uint8)
    >>> seeds[29:35, 13:19], seeds[2:6, 8:88] = 2, 1
    >>> project = egsis.open_project()
    >>> objects = project.objects(project.add_image(image, name="discs"))
    >>> objects.choose(job="find")
    >>> objects.paint(seeds)
    >>> objects.delete(2)
    >>> project.table()["id"].tolist()
    [1, 3]
    """
    return Project(Document() if path is None else read_project(Path(path)))


class Project(Assay):
    """A project's images, classes and object sets. `open_project` makes one.

    Where `set` is left out, the first set is meant. A result is updated when it is read.
    """

    def __init__(self, own: Document) -> None:
        self._own, self._runner, self._analyser = own, StepRunner(), Analyser()

    @property
    def images(self) -> list[str]:
        """The names of the images and regions, with those of the project's folder first."""
        return list(self._entries())

    @property
    def sets(self) -> list[str]:
        """The names of the object sets, in the order in which they are made."""
        return list(self._own.definitions.sets)

    @property
    def classes(self) -> dict[int, str]:
        """The name of each class by id. 1 is the background."""
        return self._own.snapshot().class_names(definitions.used_classes(self._own))

    def objects(self, image: str, set: str | None = None) -> Objects:
        """One object set of one image, to read, mark, correct and export."""
        entries, project, name = self._entries(), self._own.snapshot(), self._set(set)
        if image not in entries:
            raise InputError(f"The project has no image '{image}', only {named(list(entries))}.")
        entry = entries[image]
        own = project.beside(entry, name) if isinstance(entry, Annotation) else None
        if not own:
            like = template_of(project, name)
            if isinstance(entry, Annotation):
                own = Annotation.blank(entry.images, entry.grid, like, stack=entry.stack)
            else:
                own = blank_annotation(read_image(entry), like)
            own = self._own.add(replace(own, set_name=name))
        return Objects(self._own, self._runner, self._analyser, own.id)

    def add_image(
        self,
        image: Any,
        *,
        name: str | None = None,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        unit: str = "",
    ) -> str:
        """Add a file of one image or an array, and return its name.

        `axes` are letters of TCZYX, and `spacing` is a pixel's size in `unit`, such as "um".
        """
        steps = None if spacing is None else ",".join(map(str, spacing)) + unit
        overrides = Overrides.parse(axes, None, steps)
        if isinstance(image, str | os.PathLike):
            first, *others = list_images(Path(image).absolute()).inputs
            if others:
                raise InputError(f"{image} holds several images. Use open_folder for it.")
            own = read_image(first, overrides)
            follow_folder(self._own, own)
        else:
            image = as_arraylike(image)
            if len(image.shape) < 2 or 0 in image.shape or image.dtype.kind not in "buif":
                given = f"the shape {image.shape} and the type {image.dtype}"
                raise InputError(f"An image has two or more axes of numbers, and this has {given}.")
            source = overrides.name_axes(Source.of(image))
            source = overrides.size_pixels(source if axes else with_axes_from_labels(source, None))
            own = ProjectImage.of(source, "image")
        own.name = unique_name(_text(name or own.name), Counter(map(str.casefold, self.images)))
        like = template_of(self._own.snapshot(), self.sets[0])
        self._own.add(replace(blank_annotation(own, like), set_name=self.sets[0]))
        return own.name

    def open_folder(self, path: PathLike, *, pattern: str | None = None) -> None:
        """Offer the images of a folder or a plate. Files that were added before then only train."""
        definitions.use_folder(self._own, Folder.opened(Path(path).resolve(), pattern))

    def remove_image(self, image: str) -> None:
        """Take an image out of the project, with its work in all sets."""
        place = self.objects(image)._annotation.place
        gone = dict.fromkeys(one.id for one in self._own.annotations if one.place == place)
        self._own.change(f"removing '{image}'", gone)

    def set_pixel_size(
        self,
        size: float | tuple[float, float] | None,
        unit: str = "um",
        *,
        image: str | None = None,
        slice_distance: float | None = None,
        frame_interval: float | None = None,
        time_unit: str = "s",
    ) -> None:
        """Set the pixel size of one `image` or, without that, of all the images of the folder.

        `size` is a pixel's width, or its height and its width. If nothing is given, the size in the
        file counts again. `undo` does not take this change back.
        """
        given = PixelSize.checked(
            size,
            unit,
            slice_distance=slice_distance,
            frame_interval=frame_interval,
            time_unit=time_unit,
        )
        own = None if image is None else self.objects(image)._annotation.image
        set_pixel_size(self._own, given or None, own)

    def import_outlines(
        self,
        files: PathLike | Sequence[PathLike],
        *,
        image: str | None = None,
        set: str | None = None,
        label: int | str | None = None,
    ) -> str:
        """Import COCO, GeoJSON, labelme or ImageJ ROI files, and return a report of what was done.

        The files are matched to the images by name, unless you name the `image`. Their objects
        replace those that an image has. `label` is the class of shapes that have none. Folders
        of the Cell Tracking Challenge and GEFFs are imported in the same way, as tracks.
        """
        from napari_egsis.workflows.importing.outlines import import_outlines  # It is slow to load.

        paths = [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files))
        return import_outlines(self._own, paths, image=image, set_name=set, label=label)

    def add_class(self, name: str) -> int:
        """Add a class, and return its id."""
        return definitions.add_class(self._own, _text(name)).id

    def rename_class(self, old: int | str, name: str) -> None:
        """Rename a class, which is given by its id or its name."""
        label = definitions.class_id(self._own, old)
        entry = next(one for one in completed(self._own.classes, [label]) if one.id == label)
        definitions.edit_class(self._own, replace(entry, name=_text(name)))

    def remove_class(self, label: int | str) -> None:
        """Remove a class by its id or name, with its marks and objects on all images."""
        definitions.remove_class(self._own, definitions.class_id(self._own, label))

    def add_set(self, name: str) -> int:
        """Add an object set with a class of its name, and return the id of that class."""
        definitions.add_set(self._own, _text(name))
        return definitions.set_class_of(self._own.classes, name)

    def rename_set(self, old: str, name: str) -> None:
        """Rename an object set."""
        definitions.rename_set(self._own, self._set(old), _text(name))

    def remove_set(self, name: str) -> None:
        """Remove an object set, with its work on all images."""
        definitions.remove_set(self._own, self._set(name))

    def classifier(self, set: str | None = None) -> Classifier:
        """The classifier of a set: its trained network, or else the one of its strokes."""
        return Classifier(classifier_of(self._own.snapshot(), self._set(set), self._runner)[1])

    def use_classifier(self, classifier: Classifier, set: str | None = None) -> None:
        """Make a set with this classifier, on all the images that share one."""
        definitions.use_classifier(self._own, self._first(set), model_of(classifier))

    def export(
        self,
        path: PathLike,
        *,
        set: str | None = None,
        mask: Mask | None = None,
        unit: str | None = None,
    ) -> Path:
        """Write one object set of all the images, in the format that the ending names.

        The objects are those that `apply_to_all` writes. A warning names all that is left out.

        Parameters
        ----------
        path : str or path-like
            A ``.csv`` table or a ``.json`` COCO file holds all the images. The other formats hold
            one image: ``.geojson`` for QuPath, ``.zip`` for ImageJ ROIs, ``.stl`` for meshes,
            ``.geff`` or ``.ctc`` (the Cell Tracking Challenge's layout) for tracks, and ``.png``,
            ``.tif``, ``.nii.gz`` or ``.ome.zarr`` for masks. If there are several images, each
            gets a file in a folder, whose name is `path` without its ending.
        set : str, optional
            The object set. By default it is the first.
        mask : {"instances", "classes", "result"}, optional
            What a mask holds. By default that is each object's id. "classes" gives the COCO
            category id. Both have 0 as the background. "result" gives the project's class ids,
            where the background is 1.
        unit : str, optional
            The unit of measurements and meshes: "pixel", a length such as "um" or "mm", or "fl",
            "ul" or "ml" for the volumes in a table. By default it is the unit of the images'
            pixel size.

        Returns
        -------
        written : pathlib.Path
            The file, or the folder of files.

        Raises
        ------
        InputError
            If the ending names no format or there is nothing to export. An image that fails
            raises it once the others are written.
        """
        return self._export(Path(path), format_for(Path(path), mask), set, unit)

    def apply_to_all(
        self,
        output: PathLike,
        *,
        images: PathLike | None = None,
        set: str | None = None,
        format: str = "ome.zarr",
        workers: int = 1,
        scheduler: str | None = None,
        unit: str | None = None,
        plate_map: PathLike | None = None,
    ) -> None:
        """Write each image's labels, the tables and the report, as `napari-egsis run` does.

        With `images`, a file or a folder, the same analysis runs on those instead. Those
        get only the `plate_map` that is given here, and never the project's. An image that
        fails raises `InputError` once the others are written.
        """
        from napari_egsis.workflows.applying.outcome import rows_of  # These are slow to load.
        from napari_egsis.workflows.applying.project import ProjectRun

        if format not in get_args(Format):
            raise InputError(f"The format must be one of {', '.join(get_args(Format))}.")
        if workers < 1:
            raise InputError(f"There must be at least one worker, not {workers}.")
        inputs = list_images(Path(images)).inputs if images else ()
        options: dict[str, Any] = {"kind": format, "set_name": set, "runner": self._runner}
        options |= {
            "workers": Workers(workers, scheduler),
            "plate_map": read_plate_map(plate_map) if plate_map else None,
            "options": TableOptions(unit=table_unit(unit)),
        }
        run = ProjectRun(self._own.snapshot(), Path(output), stages_of(silent), **options)
        outcomes = run.on_other_images(inputs, Overrides()) if inputs else run.on_own_images()
        rows = rows_of(outcomes)
        notes = [note for outcome in outcomes for note in outcome.notes]
        _tell(notes + notes_on(rows), rows, stacklevel=3)

    def undo(self) -> None:
        """Undo the last change, on whichever image it was made."""
        self._own.undo()

    def redo(self) -> None:
        """Make the change again that was undone last."""
        self._own.redo()

    def save(self, path: PathLike | None = None, *, include_images: bool | None = None) -> None:
        """Save to `path`, or else to the project's own file. It can hold the images' pixels too."""
        own = self._own
        if not own.annotations:
            raise InputError("There is nothing to save yet. Add an image first.")
        if path is None:
            if not own.home:
                raise InputError("The project has no file yet. Give a path that ends in .egsis.")
            check_unchanged(own.home)
            path = own.home.path
        if include_images is not None:
            own.controls = replace(own.controls, include_images=bool(include_images))
        home, remarks = save_project(Path(path), snapshot := own.snapshot(), silent)
        own.mark_saved(snapshot, home)
        for remark in remarks:
            warnings.warn(remark, stacklevel=2)

    def _export(self, path: Path, kind: ExportFormat, set: str | None, unit: str | None) -> Path:
        from napari_egsis.workflows.exporting import WholeSet, export  # It is slow to load.

        subject, options = (
            WholeSet(self._set(set), self._runner),
            TableOptions(unit=table_unit(unit)),
        )
        done = export(self._own.snapshot(), subject, path, kind, options)
        _tell(done.warnings, done.rows, stacklevel=4)
        return done.path

    def _set(self, name: str | None) -> str:
        if name is not None and name not in self.sets:
            raise InputError(f"The project has no set '{name}', only {named(self.sets)}.")
        return name or self.sets[0]

    def _first(self, name: str | None) -> Annotation:
        if not self.images:
            raise InputError("Add an image or open a folder first.")
        return self.objects(self.images[0], name)._annotation

    def _entries(self) -> dict[str, Annotation | Input]:
        return image_list(self._own.snapshot(), self.sets[0])


def _tell(notes: Sequence[str], rows: Sequence[Row], stacklevel: int) -> None:
    """Warn of each note, and then raise if any image has failed."""
    for text in dict.fromkeys(notes):
        warnings.warn(text, stacklevel=stacklevel)
    if failed := failures_in(rows):
        raise InputError("\n".join(failed))


def _text(name: Any) -> str:
    if not (isinstance(name, str) and name.strip()):
        raise InputError(f"A name must be text that is not empty, and {name!r} is not.")
    return name
