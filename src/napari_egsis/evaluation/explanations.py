"""What each metric is and which way is better, for tooltips and reports."""

_HIGHER, _LOWER = "Higher is better, and 1 is perfect.", "Lower is better, and 0 is perfect."

CLASS_HELP = {
    "precision": f"Precision is the share of the result's object pixels that are right. {_HIGHER}",
    "recall": f"Recall is the share of the true object pixels that the result has. {_HIGHER}",
    "f1": f"F1, or the Dice coefficient, combines precision and recall in one number. {_HIGHER}",
    "iou": "IoU (intersection over union) is the area that the result and the truth share, "
    f"divided by the area that they cover together. {_HIGHER}",
    "boundary_f": "Boundary F says how much of the result's outline and of the true outline lie "
    f"within two pixels of each other. {_HIGHER}",
    "hd95": "HD95 is a distance between the result's outline and the true one: 95% of each lies "
    "within this distance of the other. It is in the unit of the pixel size, or else in pixels. "
    f"{_LOWER}",
    "band_error": "Band error is the share of wrong pixels among those that were not marked, such "
    f"as the unknown band of a trimap. {_LOWER}",
}
OBJECT_HELP = {
    "precision": f"Precision is the share of the found objects that match a true one. {_HIGHER}",
    "recall": f"Recall is the share of the true objects that were found. {_HIGHER}",
    "f1": f"F1 combines the precision and the recall of objects in one number. {_HIGHER}",
    "panoptic_quality": "Panoptic quality (PQ) is F1 times the mean IoU of the matches, so it "
    f"judges the outlines too. {_HIGHER}",
    "matched": "These found objects match a true one. More is better.",
    "false": f"These found objects match no true one. {_LOWER}",
    "missed": f"These true objects match no found one. {_LOWER}",
    "splits": f"These true objects were each found as two or more objects. {_LOWER}",
    "merges": f"These found objects each hold two or more true ones. {_LOWER}",
}
MATCH_HELP = (
    "A found and a true object match if their overlap (IoU) is above this value. The usual value "
    "is 0.5, and a higher one asks for a more exact outline."
)


def pairing_sentence(pairing: str) -> str:
    """Introduce the text of `Score.pairing`."""
    return f"The labels are paired as follows. {pairing[:1].upper()}{pairing[1:]}."
