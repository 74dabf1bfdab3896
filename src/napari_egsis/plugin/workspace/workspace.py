"""Keep a project and a viewer in step: layers show the present annotation, and edits are steps."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from napari.components import ViewerModel
from psygnal import Signal

from napari_egsis.core.grid import Grid
from napari_egsis.engine.seeds import OBJECT
from napari_egsis.errors import InputError
from napari_egsis.plugin.jobs.controller import Controller, events_of
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.transforms import TRANSFORM
from napari_egsis.plugin.layers.views.annotation import AnnotationLayers, Calls
from napari_egsis.plugin.layers.views.images import ImageLayers
from napari_egsis.plugin.layers.views.tools import take_tool, tool_in_hand
from napari_egsis.plugin.layers.views.viewpoint import look_at, look_from, viewpoint_on
from napari_egsis.plugin.workspace.timing import Timing
from napari_egsis.project.annotation import Annotation, Stack
from napari_egsis.project.document import Document
from napari_egsis.project.edits.definitions import set_class_of
from napari_egsis.project.images import ProjectImage
from napari_egsis.project.marks import solved_axes
from napari_egsis.project.view import View
from napari_egsis.workflows.caveats import caveats, warning
from napari_egsis.workflows.workflow import template_of

T = TypeVar("T")
_DEFAULTS = Annotation.blank((), Grid(0, (), None))


class Workspace(Controller):
    layers_changed = Signal()
    """Layers came or went. It is sent before their removal counts as the user's deleting."""
    objects_changed = Signal()
    """The present objects or their classes have changed. It is sent before `changed`."""
    replaced = Signal()
    """Another project has taken the place of the last one."""
    settling = Signal()
    """Sent to make the queued corrections finish, so that they enter the history."""

    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        super().__init__(viewer, scheduler)
        self.project, self.images = Document(), ImageLayers(viewer, self._has_work)
        self.layers: AnnotationLayers | None = None
        self.chosen: ImageAxes | None = None
        """An image without an annotation, which waits for a region."""
        self.template = _DEFAULTS
        """The set, job and settings that the next annotation starts with."""
        self.previous = ""
        """The id of the annotation that was left last."""
        self.offered: tuple[Any, dict[str, Any]] = None, {}
        """What the list of images was last made from, and that list."""
        self.browsing = False
        """Whether arriving images leave the project again unless the user works on them."""
        self._timing, self._last_view = Timing(viewer), View()
        self._calls = Calls(
            self._noticed, self.undo, self.redo, self.problems.refuse, self._caveats
        )
        self._on_edit = self._debounced(self.sync)
        self._on_layers = self._debounced(self.sync_layers)
        self._listed, self._busy = True, False
        self._objects: Any = None
        self._debounced(self.sync).watch([viewer.layers.selection.events.active])  # Ends a drag.
        viewer.layers.events.removing.connect(self._before_removal)

    @property
    def present(self) -> Annotation | None:
        return self.project.present

    @property
    def choices(self) -> Annotation:
        return self.present or self.template

    @property
    def axes(self) -> ImageAxes | None:
        if not (present := self.present):
            return self.chosen
        layer = self.images.layer(present.image)
        return ImageAxes(
            self.viewer, layer, present.grid.channel_axis, present.stack, solved_axes(present)
        )

    def needed(self) -> tuple[Annotation, ImageAxes, AnnotationLayers]:
        if not (self.present and self.axes and self.layers):
            raise InputError(
                "There are no seeds yet." if self.chosen else "Open an image to begin."
            )
        return self.present, self.axes, self.layers

    def sync(self, *, everything: bool = False) -> None:
        """Take over what happened in the viewer.

        `everything` also finds changes without events, and waits for queued corrections.
        """
        if self._busy:
            return
        if everything:
            self.settle()
        listed, self._listed = self._on_layers.due or self._listed or everything, False
        self._on_edit.due = self._on_layers.due = False
        self._busy = True
        try:
            self.pull(everything=everything)
            if listed:
                self._follow_layers()
        finally:
            self._busy = False
        self._display()

    def settle(self) -> None:
        """Wait for queued corrections, before the present work is read, changed or left."""
        if not self._busy:
            self.settling.emit()

    def sync_layers(self) -> None:
        self._listed = True
        self.sync()

    def sync_if_due(self) -> None:
        if self._on_edit.due or self._on_layers.due:
            self.sync()

    def pull(self, *, everything: bool) -> None:
        """The part of `sync` that adds and removes no layer."""
        if self.layers and self.present and _frame(self.layers.shown) == _frame(self.present):
            name, annotation = self.layers.pull(self.present, everything=everything)
            if name:
                self.problems.refuse("")
                self.project.change(name, {annotation.id: annotation})

    def change(self, name: str, annotation: Annotation) -> None:
        """Make one change that can be undone."""
        self.project.change(name, {annotation.id: annotation})
        self._display()

    def edit(self, change: Callable[..., T], *arguments: Any) -> T:
        """Call a function of `project.edits.definitions` on the project, and show the outcome."""
        self.settle()
        outcome = change(self.project, *arguments)
        self._display()
        return outcome

    def move(self, annotation: Annotation) -> None:
        """Show the present work in another window of its image."""
        self.project.move(annotation)
        self._display()

    def choose(self, name: str, change: Callable[[Annotation], Annotation]) -> None:
        """Change an option. On an image without work, that stays out of the history."""
        self.settle()
        if not (present := self.present):
            self.template = change(self.template)
        else:
            self.project.choose(name, change(present))
        self._display()

    def choose_set(self, name: str) -> None:
        """Go to another object set of the present image or region."""
        self.settle()
        project, present = self.project.snapshot(), self.present
        like = template_of(project, name) or self.choices
        if not present:
            self.template = replace(self.template.with_setup_of(like), set_name=name)
            self._display()
            return
        self.project.hold(present)
        own = project.beside(present, name)
        if present.step.shared and not (own and (own.step.shared or not own.is_blank)):
            # Its window lies anywhere on a slide, so work on any region of that goes with it.
            work = (x for x in project.in_set(name) if x.image is present.image)
            own = next((one for one in work if not one.is_blank), own)
        if own:
            self.show(own)
        else:
            options: dict[str, Any] = {"set_name": name, "stack": present.stack}
            self.add(Annotation.blank(present.images, present.grid, like, **options), passing=True)

    def choose_stack(self, stack: Stack) -> None:
        """Set how the stack is segmented. Later changes of the axis labels keep this choice."""
        self._timing.chosen.add(self._key)
        self._set_stack("the change of stack", stack)

    def remove(self) -> None:
        """Take the present annotation out of the project, as a step that can be undone."""
        self.settle()
        present, _, _ = self.needed()
        self.project.change(f"removing '{present.image.name}'", {present.id: None})
        self.show(next(iter(self.project.annotations), None))

    def set_result(self, computed: Annotation) -> None:
        self.project.set_result(computed)
        self._display()

    def undo(self) -> None:
        self.sync(everything=True)
        self.project.undo()
        self._display()

    def redo(self) -> None:
        self.sync(everything=True)
        self.project.redo()
        self._display()

    def blank(self, axes: ImageAxes, grid: Grid) -> Annotation:
        """An empty annotation with the present setup and, on the present image, its channels."""
        like, image = self.choices, self.images.image(axes.layer)
        images = like.images if like.images[:1] == (image,) else (image,)
        return Annotation.blank(images, grid, like, stack=axes.stack)

    def add(
        self, annotation: Annotation, found: Mapping[str, Any] = {}, *, passing: bool = False
    ) -> None:
        """Add and show an annotation. It replaces an empty one of the same image and set."""
        self.settle()
        self.pull(everything=True)
        old = self.present
        if (
            old
            and (old.image, old.set_name) == (annotation.image, annotation.set_name)
            and old.is_blank
            and self.project.is_untouched(old)
        ):
            annotation = replace(annotation, truths=annotation.truths + old.truths)
            self.project.forget(old)
        self.show(self.project.add(annotation, passing=passing), found)

    def show(self, annotation: Annotation | None, found: Mapping[str, Any] = {}) -> None:
        self.settle()
        self.pull(everything=True)
        self.project.show(annotation)
        self._display(found)

    def use(self, project: Document, layers: Mapping[int | str, Any] = {}) -> None:
        """Go over to another project. `layers` are those that a reader made for it."""
        self.show(None)
        self.images.forget()
        self._last_view = View()
        self.project, self.template, present = project, _DEFAULTS, project.present
        for number, image in enumerate(present.images if present else ()):
            if layer := layers.get(number):
                layer.name = image.name
                self.images.bind(image, layer, owned=True)
        self._display({role: layer for role, layer in layers.items() if isinstance(role, str)})
        self.replaced.emit()

    def reload(self) -> None:
        """Show the present annotation anew, after its images were read again."""
        present, _, _ = self.needed()
        self._leave(None)
        self.show(present)

    def note_view(self) -> None:
        """Store the camera, the tool and the layers' appearance in the project."""
        if not self.layers:
            return
        shown, views = self.layers.shown, self.project.views
        view = replace(views.get(shown.id, View()), looks=self.layers.looks)
        if (image := self.images.layer(shown.image)) in self.viewer.layers:
            view = replace(view, viewpoint=viewpoint_on(self.viewer, image))
        if seeds := self.layers.get("seeds"):
            view = replace(view, label=int(seeds.selected_label), brush_size=int(seeds.brush_size))
        views[shown.id] = replace(view, tool=tool_in_hand(self.viewer, self.layers) or view.tool)

    @property
    def _key(self) -> Any:
        return self.present.id if self.present else self.chosen and self.chosen.layer.unique_id

    def _has_work(self, image: ProjectImage) -> bool:
        return any(image in one.images for one in self.project.annotations)

    def _set_stack(self, name: str, stack: Stack) -> None:
        if self.chosen:
            self.chosen = replace(self.chosen, stack=stack)
        self.choose(name, lambda annotation: replace(annotation, stack=stack))

    def _follow_labels(self) -> None:
        if (axes := self.axes) and axes.layer in self.viewer.layers:
            stack, remark = self._timing.follow(self._key, axes)
            if stack != axes.stack:
                self._set_stack(f"taking the stack as '{stack}'", stack)
            if remark:
                self.problems.refuse(remark)

    def _caveats(self, annotation: Annotation, objects: bool) -> str:
        return warning(caveats(annotation, self.project.snapshot(), objects=objects))

    def _noticed(self) -> None:
        self._on_edit.trigger()

    def _before_removal(self, _event: Any) -> None:
        if not (self._busy or self._on_layers.due):
            self.note_view()

    def _follow_layers(self) -> None:
        pixels = {image: image.pixels for a in self.project.annotations for image in a.images}
        changed = self.images.pull()
        for annotation in self.project.annotations:
            if any(image.pixels is not pixels[image] for image in annotation.images):
                self.project.set_result(annotation.with_result(annotation.result.outdated()))
        worked_on = (a for a in self.project.annotations if not self.project.is_untouched(a))
        if any(image in changed for annotation in worked_on for image in annotation.images):
            self.project.touch()
        self.layers_changed.emit()
        if self.chosen and self.chosen.layer not in self.viewer.layers:
            self.chosen = None
        self._follow_labels()
        if not ((present := self.present) and self.layers):
            return
        if not self.images.layer(present.image):
            self.project.show(None)
            return
        name, annotation = self.layers.pull_deletions(present)
        if lost := [image for image in present.images if not self.images.layer(image)]:
            name = "deleting a channel"
            annotation = replace(
                annotation, images=tuple(i for i in present.images if i not in lost)
            )
        self.project.change(name, {annotation.id: annotation})
        self.layers.align()

    def _display(self, found: Mapping[str, Any] = {}) -> None:
        present, busy, self._busy = self.present, self._busy, True
        try:
            before = self.layers.shown if self.layers else None
            spare = {}
            if before and _frame(before) != (present and _frame(present)):
                spare = self._leave(present, reuse=not found)
            if present and self.layers:
                if before and present.images != before.images:
                    self.images.bring(present.images)
                self.layers.push(present, self.project.classes)
            elif present:
                self._enter(present, before, found, spare)
        finally:
            self._busy = busy
        if self.template.set_name not in (sets := self.project.definitions.sets):
            self.template = replace(self.template, set_name=sets[0])
        images = map(self.images.layer, present.images if present else ())
        moves = events_of(self.layers.all() if self.layers else (), TRANSFORM)  # They snap back.
        labels = [
            self.viewer.dims.events.axis_labels,
            *events_of(self.viewer.layers, ["axis_labels"]),
        ]
        own = events_of(images, (*TRANSFORM, "data"))
        self._on_layers.watch(self._list_events() + own + moves + labels)
        if (axes := self.axes) and axes.layer in self.viewer.layers:
            self._timing.note(self._key, axes)
        if not busy:
            told, self._objects = self._objects, present and _objects_of(present, self.project)
            if told != self._objects:
                self.objects_changed.emit()
            self.changed.emit()

    def _leave(self, coming: Annotation | None, *, reuse: bool = False) -> dict[str, Any]:
        """Put the present layers away. Return those that the `coming` annotation can fill anew."""
        assert self.layers
        shown, busy, self._busy = self.layers.shown, self._busy, True
        if self.images.layer(shown.image):
            self.note_view()
            self.images.pull()
        views = self.project.views
        self._last_view = views.get(shown.id, View())
        if all(one.id != shown.id for one in self.project.annotations) and shown.is_blank:
            views.pop(shown.id, None)
        spare, staying = {}, coming.images if coming else ()
        single = reuse and not self.layers.is_dragged() and len(shown.images) == len(staying) == 1
        same_classes = self.layers.classes == self.project.classes
        if single and same_classes and self.images.hand_over(shown.image, staying[0]):
            spare = self.layers.hand_over()
        self.layers.close()
        for image in set(shown.images) - set(staying):
            self.images.put_away(image)
        self.layers, self._busy, self.previous = None, busy, shown.id
        self.template = Annotation.blank((), _DEFAULTS.grid, shown)
        return spare

    def _first_view(self, new: Annotation) -> View:
        """A set's next image starts with the tool and the class that the user had."""
        last, classes = self._last_view, self.project.classes
        usual = View(tool=new.usual_tool, label=set_class_of(classes, new.set_name))
        if (new.set_name, new.job) != (self.template.set_name, self.template.job):
            return usual
        known = last.label > OBJECT and any(entry.id == last.label for entry in classes)
        tool = last.tool if last.tool in ("box", "lasso") and new.step.bounded else usual.tool
        return View(tool=tool, label=last.label if known else usual.label)

    def _enter(
        self,
        present: Annotation,
        before: Annotation | None,
        found: Mapping[str, Any],
        spare: Mapping[str, Any],
    ) -> None:
        view, self.chosen = self.project.views.get(present.id) or self._first_view(present), None
        covered = not getattr(self.images.layer(present.image), "visible", False)
        self.images.bring(present.images)
        axes = self.axes
        assert axes
        self.layers = AnnotationLayers(
            axes, present, self.project.classes, view.looks, found, self._calls, spare
        )
        if before and before.image is present.image and before.set_name != present.set_name:
            pass  # The view stays on the objects that the user is looking at.
        elif view.viewpoint and len(view.viewpoint.point) == axes.layer.ndim:
            look_from(self.viewer, axes.layer, view.viewpoint)
        elif covered or (before and before.image is not present.image):
            look_at(self.viewer, axes.layer)
        take_tool(self.viewer, self.layers, view.tool, view.label, view.brush_size)
        self._on_edit.trigger()


def _objects_of(annotation: Annotation, project: Document) -> tuple[Any, ...]:
    return _frame(annotation), annotation.objects.labels, annotation.objects.rows, project.classes


def _frame(annotation: Annotation) -> tuple[Any, ...]:
    """The parts of an annotation that need new layers when they change."""
    return annotation.id, annotation.image, annotation.grid, annotation.set_name
