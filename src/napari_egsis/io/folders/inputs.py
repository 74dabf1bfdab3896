"""One image among the files that the user gave."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_egsis.io.folders.parts import Parts
from napari_egsis.io.folders.wells import Place
from napari_egsis.io.source.pixel_size import PixelSize


@dataclass(frozen=True)
class Input:
    name: str
    """The name of the image's result, without an ending."""
    path: Path
    """The image's file, or the first of its `parts`."""
    series: str | None = None
    problem: str = ""
    parts: Parts | None = None
    place: Place = field(default_factory=Place)
    pixel_size: PixelSize = field(default_factory=PixelSize, compare=False)
    """What the user gave in place of the size that the files state."""

    def files(self) -> list[Path]:
        return self.parts.paths(self.path) if self.parts else [self.path]

    def folders(self) -> set[Path]:
        return {path.parent for path in self.files()}


def same_name_problem(files: Collection[Path]) -> str:
    """The error message for files that differ only in their endings. Empty for one file."""
    names = " and ".join(path.name for path in files)
    return f"{names} have the same name. Rename or remove one." * (len(files) > 1)


def with_unique_names(found: list[Input]) -> tuple[Input, ...]:
    """Give a `problem` to the images whose names clash, ignoring case."""
    counts = Counter(one.name.casefold() for one in found)
    clash = "Another image's result would have the same name. Rename one."
    return tuple(
        replace(x, problem=x.problem or clash) if counts[x.name.casefold()] > 1 else x
        for x in found
    )
