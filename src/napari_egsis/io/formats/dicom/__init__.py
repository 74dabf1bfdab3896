"""Read DICOM. No name, date or identifier of a patient or a study leaves this package."""
