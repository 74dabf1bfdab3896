"""Correct a project from a script, and write the table that the window and `run` write."""

import sys

import napari_egsis as egsis

project = egsis.open_project(sys.argv[1])
objects = project.objects(project.images[0])
table = objects.table()
objects.delete(table["id"][table["touches_border"]])
project.save_table(sys.argv[2])
print(project.table().groupby(["image", "class"]).size())
