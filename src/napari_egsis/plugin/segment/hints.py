"""What the user does with each proofreading tool."""

from napari_egsis.workflows.proofreading.gestures import Correction

HINTS: dict[Correction, str] = {
    "add": "Click on an object that was missed.",
    "draw": "Draw a loop around an object or a region. It stays exactly as you draw it.",
    "delete": "Click on a false object.",
    "merge": "Draw through the pieces, or click on two of them.",
    "split": "Draw a line between touching objects, or click on both parts.",
    "refine": (
        "Click on an object. Then click or draw on what it lacks. Use the right mouse button on "
        "what is too much."
    ),
    "set class": "Choose a class in the list below. Then click on objects of that class.",
    "accept": "Click on objects that are right, or draw through them. They become examples.",
    "complete": "Drag a box around an area in which every object is right, and none is missing.",
    "box": "Drag a box around one example of the chosen class.",
    "link": "Click on a cell, go to another frame, and click on the same cell there.",
    "break": "Click on a cell in the first frame after a wrong link. A new track begins there.",
    "divide": "Click on the mother in her last frame, and then on both daughters in a later one.",
    "undivide": "Click on the daughter of a false division that continues the mother's track.",
    "delete track": "Click on a false object. Its whole track is deleted, in all frames.",
}
DELETE_IN_FRAME = (
    "Click on a false object. It is deleted in this frame only. To delete it in all frames, use "
    "'Delete track'."
)
