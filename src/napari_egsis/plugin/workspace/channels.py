"""Show and change the channels that an image is segmented on."""

from dataclasses import replace

from napari_egsis.engine.image.channels import chosen_channels
from napari_egsis.errors import InputError
from napari_egsis.io.source.image import RGB
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.setup import with_settings


def channels_to_segment_on(annotation: Annotation) -> tuple[list[str], list[str]]:
    """The titles of all channels, and of the chosen ones. A single channel offers no choice."""
    titles = [f"{number}: {name}" for number, name in enumerate(_names(annotation), 1)]
    try:
        chosen = chosen_channels(
            annotation.settings.channels, len(titles), annotation.channel_names
        )
    except InputError:  # The choice was made for another image, and the run says so.
        return titles, []
    titles *= len(titles) > 1
    return titles, [title for n, title in enumerate(titles) if n in chosen or not chosen]


def segment_on(workspace: Workspace, chosen: list[int]) -> None:
    """Choose channels, by name where the file has names, since other files may differ in order."""
    if not chosen:
        raise InputError("Keep at least one channel to segment on.")
    annotation = workspace.needed()[0]
    count, names = len(_names(annotation)), annotation.channel_names
    usable = {name.strip().casefold() for name in names if name.strip() and "," not in name}
    if len(usable) != count:
        names = tuple(str(number + 1) for number in range(count))
    text = ",".join(names[number] for number in sorted(chosen)) * (len(chosen) < count)
    settings = replace(annotation.settings, channels=text)
    workspace.choose("the choice of channels", lambda own: with_settings(own, settings))


def _names(annotation: Annotation) -> list[str]:
    grid, names = annotation.grid, list[str]()
    for image in annotation.images:
        count = 1 if grid.channel_axis is None else image.shapes[0][grid.channel_axis]
        colors = RGB if image.options.get("rgb") else (image.name,)
        own = image.notes.get("channel_names", ())
        names += own if len(own) == count * len(colors) else colors * count
    return names
