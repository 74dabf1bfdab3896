"""The widgets and other Qt code that the docks share."""
