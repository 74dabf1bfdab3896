"""The folder whose images a project offers, without holding them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from napari_egsis.errors import InputError
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.listing import Listing, list_images
from napari_egsis.io.folders.parts import Parts
from napari_egsis.io.folders.wells import Place
from napari_egsis.io.source.pixel_size import PixelSize
from napari_egsis.project.images import ProjectImage
from napari_egsis.project.sizing import GIVEN, given_size


@dataclass(frozen=True)
class Folder(Listing):
    pixel_size: PixelSize = field(default_factory=PixelSize, compare=False)
    """The size that the user gave to all the images. Each of `inputs` carries it too."""

    @classmethod
    def opened(cls, path: Path, pattern: str | None) -> Self:
        return cls(**vars(list_images(path, pattern)))

    @classmethod
    def reopened(cls, path: Path, pattern: str | None = None) -> Self:
        """Open a project's folder again. A missing folder offers no images, but is still saved."""
        with suppress(InputError):
            return cls.opened(path, pattern)
        return cls(path, (), pattern)

    def sized(self, size: PixelSize, images: Iterable[ProjectImage] = ()) -> Self:
        """The folder with `size` for its images. Any of `images` keeps what it was given."""
        own = {self.input_of(x): given_size(x) for x in images if GIVEN in x.notes}
        inputs = tuple(replace(one, pixel_size=own.get(one, size)) for one in self.inputs)
        return replace(self, inputs=inputs, pixel_size=size)

    def holds(self, image: ProjectImage) -> bool:
        return bool(self.input_of(image) or self.regrouped(image))

    def absence(self) -> list[str]:
        """A sentence for the user if the folder is gone, since its images are then left out."""
        if self.path.exists():
            return []
        return [f"The folder {self.path} is missing, so only the images with work are included."]

    def summary(self) -> list[str]:
        return self.absence() or super().summary()

    def place_of(self, image: ProjectImage) -> Place:
        """The well and site of one of the folder's images."""
        return listed.place if (listed := self.input_of(image)) else Place()

    def input_of(self, image: ProjectImage) -> Input | None:
        if not (source := image.pixels.file):
            return None
        return self._by_file.get((self._resolved(source.path), source.series or "0", source.parts))

    def regrouped(self, image: ProjectImage) -> Input | None:
        """The folder's image that has this one's first file, if their other files differ."""
        source = image.pixels.file
        own = source and self._by_any_file.get(self._resolved(source.path))
        return own if own and source and own.parts != source.parts else None

    @cached_property
    def _resolved(self) -> Callable[[Path], Path]:
        """The list of images asks for every file often, and each answer takes system calls."""
        return cache(Path.resolve)

    @cached_property
    def _by_any_file(self) -> dict[Path, Input]:
        return {path.resolve(): one for one in self.inputs for path in one.files()}

    @cached_property
    def _by_file(self) -> dict[tuple[Path, str, Parts | None], Input]:
        return {(one.path.resolve(), one.series or "0", one.parts): one for one in self.inputs}
