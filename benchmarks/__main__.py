"""Print the figures of docs/benchmarks.md, as Markdown."""

import argparse
import sys

from benchmarks.accuracy import ablation, accuracy, boxes, clicks, deep, size
from benchmarks.assays import assays
from benchmarks.batch import batch
from benchmarks.corrections import corrections
from benchmarks.fit import fit
from benchmarks.folders import folders
from benchmarks.following import following
from benchmarks.latency import latency
from benchmarks.lineage.accuracy import lineage, lineage_real
from benchmarks.lineage.correcting import lineage_corrections
from benchmarks.lineage.scale import lineage_scale
from benchmarks.objects.analysis import analysis_scale, phenotype_clicks
from benchmarks.objects.counting import objects, objects_speed, shifts
from benchmarks.objects.growing import growing
from benchmarks.objects.phenotypes import phenotypes
from benchmarks.objects.proofreading import proofreading
from benchmarks.objects.spots import spots
from benchmarks.objects.training import (
    training,
    training_classes,
    training_loop,
    training_nuclei,
    training_speed,
)
from benchmarks.plates import plates, plates_deep, plates_fit
from benchmarks.projects import projects
from benchmarks.prompts import prompts, prompts_speed
from benchmarks.reading import reading
from benchmarks.saving import saving
from benchmarks.scale import scale
from benchmarks.sets import DATA
from benchmarks.slides import objects_memory, slides
from benchmarks.speed import compiling, speed, speed_of_others, updates
from benchmarks.table import measuring, table
from benchmarks.tracking import tracking
from benchmarks.volumes import volumes, volumes_deep
from benchmarks.writing import writing

USUAL = (accuracy, boxes, ablation, corrections, size, speed, updates, compiling, scale)
CLASSIFIER = (assays, plates, plates_deep, plates_fit, slides)
OBJECTS = (objects, objects_speed, objects_memory, shifts, proofreading, table, measuring)
ASSAYS = (phenotypes, growing, spots, analysis_scale, phenotype_clicks)
TRAINING = (training, training_classes, training_nuclei, training_speed, training_loop)
LINEAGE = (lineage, lineage_real, lineage_scale, lineage_corrections)
FOLLOWING = (volumes, volumes_deep, tracking, following, *LINEAGE)
DEEP = (prompts, prompts_speed, speed_of_others)
OTHERS = (batch, clicks, deep, fit, folders, latency, projects, reading, saving, writing)
PARTS = {
    part.__name__: part
    for part in (*USUAL, *CLASSIFIER, *OBJECTS, *ASSAYS, *TRAINING, *FOLLOWING, *DEEP, *OTHERS)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)}; by default the first nine")
    names = parser.parse_args().parts
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}")
    if not DATA.is_dir():
        sys.exit("The evaluation data is absent. Set EGSIS_DATA to its folder.")
    for part in [PARTS[name] for name in names] or USUAL:
        part()
