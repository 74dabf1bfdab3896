"""Whatever a script does, its sets stay sound, reopen as they were, and can be undone."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import napari_egsis as egsis
from napari_egsis.engine.warmup import warm_up
from tests.plugin.crowd import CENTRES, DISKS, SHAPE, crowd, dabs
from tests.support import disc

IMAGES, SETS = ("a", "b"), ("objects", "foci")
PLACES = st.sampled_from(CENTRES)
REFUSED = suppress(egsis.InputError)


class Script(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.project = tempfile.TemporaryDirectory(), egsis.open_project()
        for number, name in enumerate(IMAGES):
            self.project.add_image(crowd(number), name=name)
        self.project.add_set("foci")
        for image in IMAGES:
            for name in SETS:
                self.go_to(image, name)
                self.objects.choose(job="find")
                self.objects.paint(dabs())
        self.start = None
        self.reopen()

    @property
    def objects(self):
        return self.project.objects(*self.place)

    def state(self):
        sets = (self.project.objects(image, name) for image in IMAGES for name in SETS)
        return [(one.labels.tobytes(), one.records.to_csv(), one.seeds.tobytes()) for one in sets]

    def under(self, *places):
        return sorted({int(self.objects.labels[place]) for place in places} - {0})

    def edit(self, change, *arguments, touching):
        """An edit changes no other object, in its own set or in any other."""
        before, labels = self.state(), self.objects.labels
        with REFUSED:
            change(*arguments)
        assert np.isin(labels[labels != self.objects.labels], [0, *touching]).all()
        assert sum(one != other for one, other in zip(before, self.state(), strict=True)) <= 1

    @rule(image=st.sampled_from(IMAGES), name=st.sampled_from(SETS))
    def go_to(self, image, name):
        self.place = image, name

    @rule(place=PLACES, name=st.sampled_from(["accept", "delete"]))
    def accept_or_delete(self, place, name):
        self.edit(getattr(self.objects, name), ids := self.under(place), touching=ids)
        statuses = self.objects.records.set_index("id")["status"][ids].tolist()
        assert statuses == [{"accept": "accepted", "delete": "rejected"}[name]] * len(ids)

    @rule(first=PLACES, second=PLACES)
    def merge(self, first, second):
        self.edit(self.objects.merge, ids := self.under(first, second), touching=ids)
        assert len(self.under(first, second)) == min(len(ids), 1)

    @rule(place=PLACES)
    def split(self, place):
        ends = (place[0], place[1] - 5), (place[0], place[1] + 5)
        self.edit(self.objects.split, *ends, touching=self.under(*ends))

    @rule(place=PLACES)
    def add(self, place):
        self.edit(self.objects.add, place, touching=self.under(place))

    @rule(place=PLACES, label=st.sampled_from([2, "foci"]))
    def set_class(self, place, label):
        self.edit(self.objects.set_class, ids := self.under(place), label, touching=[])
        names = self.objects.records.set_index("id")["class"][ids].tolist()
        assert names == [self.project.classes.get(label, label)] * len(ids)

    @rule(place=PLACES, label=st.sampled_from([1, 2]))
    def paint(self, place, label):
        """No run changes an accepted object."""
        records, labels = self.objects.records, self.objects.labels
        accepted = records["id"][records["status"] == "accepted"]
        self.objects.paint(label * disc(SHAPE, place, 2))
        after = self.objects.labels
        assert np.array_equal(labels * np.isin(labels, accepted), after * np.isin(after, accepted))

    @rule(place=PLACES)
    def outline_one_more(self, place):
        others, labels = (
            self.under(*(x for x in CENTRES if abs(x[1] - place[1]) > 20)),
            self.objects.labels,
        )
        self.objects.choose(job="outline")
        self.objects.box(np.subtract(place, 12), np.add(place, 12))
        with REFUSED:
            self.objects.keep()
        self.objects.choose(job="find")
        assert np.array_equal(
            labels * np.isin(labels, others),
            self.objects.labels * np.isin(self.objects.labels, others),
        )

    @rule(first=st.sampled_from([1, 70_000]))
    def import_labels(self, first):
        self.objects.import_labels(labels := first * DISKS[0] + (first + 1) * DISKS[5])
        np.testing.assert_array_equal(self.objects.labels, labels)

    @rule(name=st.sampled_from(["cell", "=1"]))
    def rename_a_class(self, name):
        self.project.rename_class(2, name)

    @rule()
    def undo_and_redo(self):
        before = self.state()
        self.project.undo()
        self.project.redo()
        assert self.state() == before

    @rule()
    def reopen(self):
        before, old = self.state(), self.project
        old.save(path := Path(self.folder.name, "work.egsis"))
        for _ in range(100):
            old.undo()
        assert self.start is None or self.state() == self.start
        self.project = egsis.open_project(path)
        self.start = self.state()
        assert self.start == before

    @invariant()
    def the_table_has_a_row_for_each_object(self):
        records = self.objects.records
        shown = records["id"][records["status"] != "rejected"].tolist()
        assert (
            shown
            == np.unique(self.objects.labels)[1:].tolist()
            == self.objects.table()["id"].tolist()
        )

    def teardown(self):
        self.reopen()
        self.folder.cleanup()


def test_nothing_is_lost():
    warm_up()
    run_state_machine_as_test(Script, settings=settings(max_examples=8, stateful_step_count=14))
