"""Write small DICOM series, as a scanner does."""

import numpy as np
import pydicom
from pydicom import uid

PATIENT = "Doe^Jane"
AXIAL, OBLIQUE = (1, 0, 0, 0, 1, 0), (0.8, 0.6, 0, 0, 0, -1)


def write_slice(path, pixels, **tags):
    file = pydicom.Dataset()
    file.SOPClassUID, file.Modality, file.PatientName = uid.CTImageStorage, "CT", PATIENT
    file.PatientID = file.SeriesDescription = PATIENT
    file.ensure_file_meta()
    file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    if pixels is not None:
        colors = "RGB" if pixels.shape[-1] == 3 else "MONOCHROME2"
        file.set_pixel_data(pixels, colors, 8 * pixels.itemsize)
    file.SOPInstanceUID = uid.generate_uid()
    file.update({name: list(v) if isinstance(v, tuple) else v for name, v in tags.items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    file.save_as(path, enforce_file_format=True)
    return path


def write_series(folder, volume, places=None, orientation=AXIAL, name="IM{}", **tags):
    """The files in the order of their slices, which is neither that of their names nor numbers."""
    normal = np.cross(orientation[:3], orientation[3:])
    places = 2.5 * np.arange(len(volume)) if places is None else places
    tags = {"SeriesInstanceUID": uid.generate_uid(), "PixelSpacing": (0.5, 0.8)} | tags
    return [
        write_slice(
            folder / name.format(number),
            pixels,
            InstanceNumber=number,
            ImageOrientationPatient=orientation,
            ImagePositionPatient=tuple(np.round((10, -20, 30) + place * normal, 4).tolist()),
            **tags,
        )
        for pixels, place, number in zip(
            volume, places, np.roll(range(len(volume)), 2)[::-1].tolist(), strict=True
        )
    ]


def item(**tags):
    """A sequence of one data set."""
    inner = pydicom.Dataset()
    inner.update(tags)
    return [inner]
