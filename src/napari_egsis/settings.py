"""What a user can set. The dock's widgets, the command's flags and the files derive from here."""

import numbers
import os
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from napari_egsis.errors import InputError

_WEIGHTS = "a folder, or a name on Hugging Face. Write NAME@REVISION to fix its version."


def _setting(default: object, help: str, **limits: object) -> Any:
    return field(default=default, metadata={"help": help, **limits})


def _choice(default: str, *others: str, help: str) -> Any:
    return _setting(default, help, choices=(default, *others))


def _number(default: float, low: float, high: float, help: str) -> Any:
    return _setting(default, help, bounds=(low, high))


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of a segmentation. The defaults suit photographs, microscopy and volumes.

    Parameters
    ----------
    method : {"refined", "thesis"}
        "thesis" is EGSIS as published, which ignores `reach`, `neighbors` and `refine`.
    features : {"color", "comatrix", "gabor", "dinov2"}
        How superpixels are compared: by color, by a texture descriptor, or by a pretrained network.
    reach : {"local", "image"}
        "local" outlines the painted objects. "image" also finds similar regions anywhere.
    superpixels : int
        The approximate number of superpixels in a plane.
    compactness : float
        Higher values give squarer superpixels.
    sigma : float
        The blur, in pixels, that is applied before superpixels are found.
    neighbors : int
        The number of similar superpixels that each superpixel is connected to in the graph.
    competition : float
        λ, from 0 to 1: how strongly a class is blocked on graph edges that other classes use.
    steps : int
        The number of steps for which the labels spread, in the thesis method.
    refine : bool
        Whether the outline is refined from superpixel borders to single pixels.
    model : str or path-like
        The DINOv2 weights, as a folder or a name on Hugging Face. Write ``NAME@REVISION`` to fix
        their version.
    parting : float
        How readily touching objects are split, from -1 (never) to 1 (at every narrowing).
    min_size : int
        The minimum size of an object, in pixels. With 0, it is estimated from the painted objects.
    prior : {"none", "sam2"}
        "sam2" turns on Segment Anything 2.1, so that one click or a box is enough.
    prior_model : str or path-like
        The SAM 2.1 weights, given in the same way as `model`.
    channels : str
        The channels to segment, separated by commas, such as "DAPI" or "1,3". Use names from the
        image's file, or numbers from 1. The default is all channels. Tables always measure all
        channels.

    Raises
    ------
    InputError
        If a value has the wrong type or is out of range.

    Examples
    --------
    Settings cannot be changed. Use `dataclasses.replace` to make a changed copy.

    >>> from dataclasses import replace
    >>> import napari_egsis as egsis
    >>> settings = egsis.Settings(reach="image")
    >>> finer = replace(settings, superpixels=5000)
    >>> finer.reach, finer.superpixels
    ('image', 5000)
    """

    method: Literal["refined", "thesis"] = _choice(
        "refined",
        "thesis",
        help="'thesis' is EGSIS as published: it labels whole superpixels, and ignores reach, "
        "neighbors and refine.",
    )
    features: Literal["color", "comatrix", "gabor", "dinov2"] = _choice(
        "color",
        "comatrix",
        "gabor",
        "dinov2",
        help="How superpixels are compared: by color, by texture (comatrix, gabor), or by a "
        "pretrained network for objects of many colors (dinov2).",
    )
    reach: Literal["local", "image"] = _choice(
        "local",
        "image",
        help="'local' outlines the objects that you paint; 'image' also finds what looks like "
        "them anywhere.",
    )
    superpixels: int = _number(
        3000,
        1,
        1_000_000,
        "The approximate number of superpixels in a plane. Raise it for small objects.",
    )
    compactness: float = _number(
        10.0,
        0.01,
        1000.0,
        "Higher values give squarer superpixels. Lower values follow faint edges.",
    )
    sigma: float = _number(
        0.6,
        0.0,
        20.0,
        "The blur, in pixels, before superpixels are found. Raise it for noisy images.",
    )
    neighbors: int = _number(
        6, 0, 64, "The number of similar superpixels that each superpixel is connected to."
    )
    competition: float = _number(
        0.0, 0.0, 1.0, "λ: how strongly a class is blocked on graph edges that other classes use."
    )
    steps: int = _number(
        100, 1, 10_000, "The number of steps for which the labels spread (thesis method only)."
    )
    refine: bool = _setting(True, "Refine the outline from superpixel borders to single pixels.")
    model: str = _setting("facebook/dinov2-small", f"The DINOv2 model: {_WEIGHTS}")
    parting: float = _number(
        0.0,
        -1.0,
        1.0,
        "How readily touching objects are split, from -1 (never) to 1 (at every narrowing).",
    )
    min_size: int = _number(
        0,
        0,
        10**9,
        "The minimum size of an object, in pixels. With 0, it is estimated from your dabs.",
    )
    prior: Literal["none", "sam2"] = _choice(
        "none",
        "sam2",
        help="'sam2' turns on Segment Anything 2.1, so that one click or a box is enough.",
    )
    prior_model: str = _setting("facebook/sam2.1-hiera-tiny", f"The SAM 2.1 model: {_WEIGHTS}")
    channels: str = _setting(
        "",
        "The channels to segment on, by name or by number from 1, such as DAPI or 1,3. "
        "The default is all channels. Tables always measure all channels.",
    )

    def __post_init__(self) -> None:
        for item in fields(self):
            value = getattr(self, item.name)
            kind: Any = type(item.default)
            if "choices" in item.metadata:
                wanted = "one of " + ", ".join(item.metadata["choices"])
                valid = value in item.metadata["choices"]
            elif "bounds" in item.metadata:
                low, high = item.metadata["bounds"]
                wanted = f"a {'whole ' if kind is int else ''}number from {low} to {high}"
                valid = (
                    isinstance(value, numbers.Real)
                    and not isinstance(value, bool)
                    and low <= value <= high
                    and kind(value) == value
                )
            elif item.name == "channels":
                wanted = 'a text of names or of numbers from 1, such as "DAPI" or "1,3"'
                valid = isinstance(value, str)
            elif kind is str:
                wanted = "a name or a folder"
                valid = isinstance(value, str | os.PathLike) and value != ""
            else:
                wanted, valid = "true or false", value in (True, False)
            if not valid:
                raise InputError(f"The setting {item.name} must be {wanted}, not {value!r}.")
            object.__setattr__(self, item.name, kind(value))

    @classmethod
    def thesis(cls, superpixels: int = 200, features: Any = "comatrix") -> Self:
        """Return the settings of EGSIS as it was published in the thesis.

        Parameters
        ----------
        superpixels : int
            The approximate number of superpixels in a plane. The thesis uses 50, 100, 150 and 200.
        features : {"comatrix", "gabor"}
            The texture descriptor.

        Returns
        -------
        settings : Settings

        Raises
        ------
        InputError
            If a value has the wrong type or is out of range.

        References
        ----------
        - Manoel Vilela Machado Neto's thesis on EGSIS, GitHub ``ryukinix/tcc``.
        - Verri, Urio and Zhao, "Network Unfolding Map by Vertex-Edge Dynamics Modeling", 2018.

        Examples
        --------
        >>> import napari_egsis as egsis
        >>> settings = egsis.Settings.thesis(100, "gabor")
        >>> settings.method, settings.superpixels, settings.competition
        ('thesis', 100, 1.0)
        """
        return cls(
            method="thesis",
            features=features,
            superpixels=superpixels,
            compactness=40.0,
            sigma=0.8,
            neighbors=0,
            competition=1.0,
            steps=100,
            refine=False,
        )


PRESETS = {"default": Settings(), "thesis": Settings.thesis()}
