"""The top of the Segment dock: the project's file, its images, and what needs an answer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import Container
from napari.utils.notifications import show_info, show_warning
from qtpy.QtWidgets import QSizePolicy

from napari_egsis.errors import InputError
from napari_egsis.io import classifier_file
from napari_egsis.io.folders.questions import AmbiguousNamesError
from napari_egsis.io.formats.endings import ZARR_FILES
from napari_egsis.io.work import SUFFIX
from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.panels.classifier import ask_and_apply
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import AMBER, BLUE, Entries, Notice, menu_button
from napari_egsis.plugin.widgets.grouping import GroupingDialog
from napari_egsis.plugin.widgets.parts import Choice, button, row, set_quietly, show_if, text_label
from napari_egsis.plugin.workspace.choosing import go_to, go_to_first, on_offer
from napari_egsis.project.document import Document
from napari_egsis.project.folder import Folder
from napari_egsis.project.storage.recovery import Offer, offers
from napari_egsis.project.storage.references import OtherPixelsError
from napari_egsis.workflows.exports.files import save_labels


class ProjectPanel(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._controller, self._workspace = controller, controller.workspace
        self._storage, act = controller.storage, controller.action
        self.open = button(
            "Open…",
            "Add images, each with its seeds and truth if it is a data set's case, or open a "
            "project or a classifier. For OME-Zarr, choose the zarr.json or .zattrs in its folder.",
            act(self.open_files),
        )
        self.folder = button(
            "Folder…",
            "Open a folder of images, a plate or an OME-Zarr image.",
            act(self._open_folder),
        )
        self.save = button("Save", "Save the project, with all its images' work.", act(self._save))
        self.menu = menu_button("Project", "More ways to save.", self._entries)
        self.state = text_label()
        # Or Qt would keep room for the lines that it takes at a guessed width.
        self.state.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.image = Choice("image", "The image to work on.", act(partial(go_to, self._workspace)))
        self.previous = button("◀", "The previous image.", act(partial(self._step, -1)))
        self.next = button("▶", "The next image.", act(partial(self._step, 1)))
        self.previous.max_width = self.next.max_width = 28
        self.about = text_label()
        self.recover = button(
            "Recover",
            "Open that work.",
            act(lambda: self._storage.recover(self._storage.offers[0])),
        )
        self.discard = button("Discard…", "Delete that work for good.", act(self._discard))
        self.later = button("Later", "Ask again in the next window.", self._storage.postpone)
        self.offer = Notice(AMBER, self.recover, self.discard, self.later)
        self.locate = button("Find the image…", "Choose its file.", act(self._locate))
        self.missing = Notice(AMBER, self.locate)
        self.regroup = button("Files…", "See or change the grouping.", act(self._regroup))
        self.agree = button("OK", "Hide this.", lambda: self.grouping.tell(""))
        self.grouping = Notice(BLUE, self.regroup, self.agree)
        self.picker = row(self.image, self.previous, self.next)
        widgets = (
            self.offer,
            row(self.open, self.folder, self.save, self.menu),
            self.state,
            self.grouping,
            self.picker,
        )
        super().__init__(widgets=[*widgets, self.about, self.missing], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(4)
        self._about: Any = None
        self._folder: Folder | None = None

    def refresh(self) -> None:
        workspace, storage, offered = self._workspace, self._storage, on_offer(self._workspace)
        current = self._current()
        self.image.offer(offered if current else {"(choose an image)": None} | offered, current)
        self.previous.enabled = self.next.enabled = len(offered) > bool(current)
        show_if(self.picker, bool(offered))
        set_quietly(self.state, self._state())
        present = workspace.present
        image = present and (present.image.options, present.image.notes)
        thesis = "The method is the thesis's." * (workspace.choices.settings.method == "thesis")
        if (now := (workspace.axes, image, thesis)) != self._about or not present:
            self._about = now
            set_quietly(self.about, f"{advice.about(workspace.axes)} {thesis}".strip())
        show_if(self.about, bool(self.about.value))
        missing = storage.missing
        self.missing.tell(missing.pixels.lack(present.grid) if missing and present else "")
        show_if(self.locate, bool(missing and missing.pixels.reference))
        self.offer.tell(_describe(storage.offers))
        if (folder := workspace.project.folder) is not self._folder:
            self._folder = folder
            self.grouping.tell(" ".join(folder.summary() if folder else ()))

    def open_files(self) -> None:
        """Ask for files and open them. If one cannot be read, the others still open."""
        workspace, errors, first = self._workspace, [], None
        paths = dialogs.ask_to_open_several("Open", dialogs.ANY_FILE)
        if len(paths) > 1 and any(path.suffix.lower() == SUFFIX for path in paths):
            raise InputError("Open a project on its own. Images can then be added to it.")
        for path in sorted(paths, key=lambda path: path.suffix.lower() == classifier_file.SUFFIX):
            try:
                if path.suffix.lower() == classifier_file.SUFFIX:
                    self._controller.open_classifier(path)
                else:
                    dialogs.add_file(workspace.viewer, path)
            except InputError as error:
                errors.append(str(error))
                continue
            workspace.sync()
            first = first or self._current()
        if len(paths) > 1 and first in on_offer(workspace).values():
            go_to(workspace, first)
        if errors:
            raise InputError("\n".join(errors))

    def _open_folder(self) -> None:
        if path := dialogs.ask_for_folder("Open a folder of images"):
            try:
                self._controller.tools.open_folder(path)
            except AmbiguousNamesError:
                self._ask_for_grouping(path, None)

    def _regroup(self) -> None:
        if folder := self._workspace.project.folder:
            self._ask_for_grouping(folder.path, folder.pattern)

    def _ask_for_grouping(self, path: Path, pattern: str | None) -> None:
        if (dialog := GroupingDialog(path, pattern)).exec():
            self._controller.tools.open_folder(path, dialog.pattern)

    def _current(self) -> Any:
        present, chosen = self._workspace.present, self._workspace.chosen
        return present.id if present else chosen and chosen.layer

    def _state(self) -> str:
        project = self._workspace.project
        name = project.home.path.name if project.home else "Untitled project"
        if self._storage.saver.busy:
            return f"Saving… {name}"
        if project.unsaved:
            return f"● Unsaved changes: {name}"
        return f"Saved: {name}{self._storage.note}" if project.home else name

    def _entries(self) -> Entries:
        workspace, layers = self._workspace, self._workspace.layers
        include, has_classifier = (
            workspace.project.controls.include_images,
            workspace.choices.searching.uses_classifier,
        )

        def export(role: str) -> Callable[[], None] | None:
            layer = layers and layers.get(role)
            return partial(self._export, layer.name, objects=role == "kept") if layer else None

        entries = {
            "Save as…": self._save_as,
            "Store only the images' paths" if include else "Store the images in it too": partial(
                self._include, not include
            ),
            "Export this result…": export("result"),
            "Export these objects…": export("kept"),
            "Export the classifier…": self._export_classifier if has_classifier else None,
            "Open a classifier…": self._open_classifier if workspace.axes else None,
            "Apply to all…": self._apply if workspace.project.annotations else None,
            "Group the folder's files…": self._regroup if workspace.project.folder else None,
            "Remove this image": self._controller.remove_image if workspace.present else None,
            "Recover unsaved work": self._storage.look_for_offers if offers() else None,
            "New project": lambda: self._storage.use(Document()),
        }
        return {name: call and self._controller.action(call) for name, call in entries.items()}

    def _step(self, by: int) -> None:
        entries, current = list(on_offer(self._workspace).values()), self._current()
        start, count = entries.index(current) + by if current in entries else 0, len(entries)
        go_to_first(self._workspace, (entries[(start + by * n) % count] for n in range(count)))

    def _save(self) -> None:
        if self._workspace.project.home:
            self._storage.save()
        else:
            self._save_as()

    def _save_as(self) -> None:
        project = self._workspace.project
        if not project.annotations:
            raise InputError("There is nothing to save yet. Open an image, and paint on it.")
        name = project.home.path.stem if project.home else project.annotations[0].image.name
        if path := dialogs.ask_to_save("Save project", name, SUFFIX):
            self._storage.save(path)

    def _include(self, include: bool) -> None:
        self._controller.set_controls(include_images=include)
        self._workspace.project.touch()

    def _export(self, name: str, *, objects: bool) -> None:
        workspace = self._workspace
        if path := dialogs.ask_to_save("Export labels", name, ".tif"):
            workspace.sync(everything=True)
            project = workspace.project.snapshot()
            if said := save_labels(path, workspace.needed()[0], project, objects=objects):
                show_warning(f"Exported {path.name}, but: {said}")
            else:
                show_info(f"Exported {path.name}.")

    def _apply(self) -> None:
        ask_and_apply(self._controller.applying)

    def _open_classifier(self) -> None:
        if path := dialogs.ask_to_open("Open a classifier", f"*{classifier_file.SUFFIX}"):
            self._controller.open_classifier(path)

    def _export_classifier(self) -> None:
        if path := dialogs.ask_to_save("Export the classifier", "objects", classifier_file.SUFFIX):
            self._controller.applying.save_classifier(path)

    def _discard(self) -> None:
        offer = self._storage.offers[0]
        if dialogs.confirm("Discard", f"{_describe([offer])} Delete it for good?"):
            self._storage.discard(offer)

    def _locate(self) -> None:
        path: Path | None = dialogs.ask_to_open("Find the image", dialogs.ANY_FILE)
        if path is None:
            return
        path = path.parent if path.name in ZARR_FILES else path
        try:
            self._storage.locate(path)
        except OtherPixelsError as error:
            if dialogs.confirm("Another image", f"{error} Use it all the same?"):
                self._storage.locate(path, accept=True)


def _describe(found: list[Offer]) -> str:
    if not found:
        return ""
    names, time = found[0].names, found[0].time
    listed = ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
    within = f", in {found[0].file}," if found[0].file else ""
    others = f" There is older work too ({len(found) - 1})." * (len(found) > 1)
    return f"Work on {listed}{within} was left unsaved on {time:%d %b at %H:%M}.{others}"
