"""The names of the methods that are compared, for tables, reports and CSV files."""

from dataclasses import asdict, replace

from napari_egsis.settings import PRESETS, Settings

DEFAULT, THESIS = "Default method", "Thesis preset"
BASELINE, AGREEMENT = "Image-blind baseline", "References' agreement"
METHODS = {DEFAULT: PRESETS["default"], THESIS: PRESETS["thesis"]}
METHOD_COLUMN = "method_name"
"""The column of a CSV file that names the method. A sweep uses "method" for that setting."""
METHOD_HELP = {
    DEFAULT: "The usual method of this plugin, with no setting changed.",
    THESIS: "EGSIS as it was published, with the settings of the thesis. It labels whole "
    "superpixels.",
    BASELINE: "The baseline never looks at the image. It gives each pixel the class of the nearest "
    "mark, or fills the box. A good method scores clearly better than this.",
    AGREEMENT: "This is how well the ground truths of one image agree with each other. A score "
    "above it does not mean a better result.",
}


def preset_of(settings: Settings) -> str:
    """The key in `PRESETS` of the preset that has the same method."""
    return "thesis" if settings.method == "thesis" else "default"


def method_name(settings: Settings, *, classifier: bool = False) -> str:
    """Name a method by its preset, followed by each setting that differs from that preset."""
    name = THESIS if preset_of(settings) == "thesis" else DEFAULT
    usual = METHODS[name]
    if classifier:  # A classifier always labels the whole image, whatever the reach.
        name, usual = "Pixel classifier", replace(METHODS[DEFAULT], reach=settings.reach)
    changed = [
        f"{k}={value}" for k, value in asdict(settings).items() if value != getattr(usual, k)
    ]
    return f"{name} with {', '.join(changed)}" if changed else name
