"""ScanImage's two-photon recordings, whose pages interleave channels, slices and frames."""

import math
import re
from typing import Any

import numpy as np
import tifffile

from napari_egsis.io.formats.tiff.metadata import Metadata, lengths, refusal, times

_KIND = "a ScanImage recording"


def describe(_tiff: Any, series: Any) -> Metadata:
    page = series.keyframe
    header = "\n".join(f".{line}" for line in f"{page.software}\n{page.description}".splitlines())
    lines = re.findall(r"^[\w.]*\.(\w+\.\w+) ?= ?(.*?)\s*$", header, re.MULTILINE)
    texts = dict(lines) | {key.partition(".")[2]: text for key, text in reversed(lines)}

    def setting(*keys: str, default: Any = None) -> Any:
        """The first of these settings that is present. Their names differ between versions."""
        return next((tifffile.matlabstr2py(texts[key]) for key in keys if key in texts), default)

    if setting("mroiEnable"):
        raise refusal(_KIND, "of several regions on each page", "Save each region on its own")
    saved = np.ravel(setting("channelSave", "channelsSave", default=1))
    channels = int(setting("numberOfChannelsSave", default=len(saved)))
    slices = setting("actualNumSlices", "numSlices", "stackNumSlices", "numberOfZSlices", default=1)
    slices = int(slices or 1) if setting("hStackManager.enable", default=True) else 1
    repeats = setting("framesPerSlice", "acqNumFrames", "numberOfFrames", default=1)
    repeats = 1 if setting("averaging") else repeats / setting("logAverageFactor", default=1)
    frames, rest = divmod(len(series), channels * slices)
    flyback = setting("numFramesPerVolumeWithFlyback", default=slices) != slices
    flyback = flyback or setting("numDiscardFlybackFrames")
    if rest or (slices > 1 and (flyback or repeats not in (1, frames, math.inf))):
        raise refusal(_KIND, "with flyback frames, repeated slices or an unfinished volume")
    slow = slices > 1 and repeats == frames
    order = {"Z": slices, "T": frames} if slow else {"T": frames, "Z": slices}
    stride = channels * (1 if slow else slices)
    stamps = [_stamp(series[frame * stride]) for frame in range(frames)]
    corners = np.reshape(setting("imagingFovUm", default=[0, 0]), (-1, 2))
    width, height = np.ptp(corners, axis=0)
    step = setting("actualStackZStepSize", "stackZStepSize") or None
    return Metadata(
        lengths(width / page.imagewidth, height / page.imagelength, step) | times(stamps),
        order | {"C": channels},
        {"C": [f"Channel {number}" for number in saved] if len(saved) > 1 else []},
    )


def _stamp(page: Any) -> float:
    """A page's time stamp, or NaN. tifffile cannot read the tags of an old file's later pages."""
    description = "" if page.is_virtual else page.aspage().description
    found = re.search(r"frameTimestamps_sec = (\S+)", description)
    return float(found[1]) if found else math.nan
