"""The folder whose images a project offers, without holding them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from napari_egsis.batch.predicting.inputs import Input, find_inputs
from napari_egsis.errors import InputError
from napari_egsis.project.images import ProjectImage


@dataclass(frozen=True)
class Folder:
    path: Path
    inputs: tuple[Input, ...]

    @classmethod
    def reopened(cls, path: Path) -> Self:
        """One that is gone offers nothing, and is still saved."""
        with suppress(InputError):
            return cls(path, tuple(find_inputs(path)))
        return cls(path, ())

    def input_of(self, image: ProjectImage) -> Input | None:
        source = image.pixels.reference or image.pixels.origin
        return self._by_file.get((source.path.resolve(), source.series or "0")) if source else None

    @cached_property
    def _by_file(self) -> dict[tuple[Path, str], Input]:
        return {(one.path.resolve(), one.series or "0"): one for one in self.inputs}
