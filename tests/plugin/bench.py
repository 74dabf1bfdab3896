"""The Segment dock's logic on a viewer without a window, and without threads."""

import threading
from collections import deque

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_egsis.plugin.contributions.reader import read_case
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.workspace import choosing
from napari_egsis.project.edits.setup import with_settings
from napari_egsis.workflows.caveats import caveats
from napari_egsis.workflows.exports.measurement import Measurement
from tests.support import disc

LEFT, RIGHT = disc((60, 100), (30, 25), 14), disc((60, 100), (30, 70), 12)


def two_discs(seed=0):
    return 100 + 50 * (LEFT | RIGHT) + np.random.default_rng(seed).normal(0, 2, LEFT.shape)


class Clock:
    """A scheduler with which a test decides what happens while a job runs."""

    def __init__(self):
        self.jobs, self.events, self.timers = deque(), deque(), deque()
        self.background, self.post = self.jobs.append, self.events.append

    def later(self, _seconds, call):
        self.timers.append(call)

    def pause(self, until, seconds):
        """Its jobs run only when the test says so, or when one is waited for without end."""
        while seconds == threading.TIMEOUT_MAX and self.jobs and not until.is_set():
            self.jobs.popleft()()

    def lasting(self):
        return self

    def deliver(self):
        while self.events:
            self.events.popleft()()

    def settle(self):
        """Return the number of jobs that ran."""
        for count in range(100):
            self.deliver()
            if not self.jobs:
                return count
            self.jobs.popleft()()
        raise AssertionError("The work never ends.")

    def ring(self):
        """Let the time pass that the timers wait for."""
        self.events.extend(self.timers)
        self.timers.clear()
        self.deliver()


class Bench:
    def __init__(self, viewer=None, clock=None):
        self.viewer, self.clock = viewer or ViewerModel(), clock or Clock()
        self.controller = SegmentController(self.viewer, self.clock)
        self.workspace, self.storage = self.controller.workspace, self.controller.storage
        self.tools = self.controller.tools

    @classmethod
    def opening(cls, path):
        """In another viewer."""
        bench = cls()
        bench.do(lambda: bench.viewer.open(path, plugin="napari-egsis"))
        return bench

    def __getattr__(self, role):
        """The layer of the present annotation: `seeds`, `result`, `kept`, `points` or `shapes`."""
        assert role in ("seeds", "result", "kept", "points", "shapes"), role
        return self.workspace.layers and self.workspace.layers.get(role)

    @property
    def status(self):
        return self.controller.status

    @property
    def problem(self):
        return self.controller.problems.text

    def do(self, change, *arguments):
        """What a widget would, and wait for the outcome."""
        self.controller.action(change)(*arguments)
        self.clock.settle()

    def choose(self, **choices):
        for name, value in choices.items():
            if name == "settings":
                self.do(self.workspace.choose, name, lambda a, new=value: with_settings(a, new))
            elif name in ("live", "overlays"):
                self.do(lambda new={name: value}: self.controller.set_controls(**new))
            elif name == "job":
                self.do(self.tools.choose_job, value)
            elif name == "stack":
                self.do(self.workspace.choose_stack, value)
            else:
                self.do(getattr(choosing, f"choose_{name}"), self.workspace, value)

    def start(self, image, strokes=None, choices=None, **options):
        """Add an image, go to it, and paint `strokes`."""
        layer = self.viewer.add_image(image, **{"name": "image"} | options)
        self.clock.settle()
        self.do(choosing.go_to, self.workspace, layer)
        self.choose(**choices or {})
        if strokes is not None:
            self.do(self.seeds.data_setitem, strokes.nonzero(), strokes[strokes > 0])
        return self.seeds

    def open(self, path):
        self.do(self.viewer.layers.extend, [Layer.create(*data) for data in read_case(path)])

    def open_plate(self, folder, pattern=None):
        """Open a folder, and choose to teach one classifier for it."""
        self.do(self.tools.open_folder, folder, pattern)
        if not (self.problem or self.workspace.choices.step.shared):
            self.choose(job="classify")

    def go_to(self, name):
        self.do(choosing.go_to, self.workspace, choosing.on_offer(self.workspace)[name])

    def paint(self, layer, where, label):
        mask = np.zeros(layer.data.shape, bool)
        mask[where] = True
        self.do(layer.data_setitem, mask.nonzero(), label)

    def mark(self, column):
        """One of `two_discs`."""
        self.do(self.tools.use, "brush")
        self.paint(self.seeds, np.s_[28:33, column - 3 : column + 3], 2)
        self.paint(self.seeds, np.s_[3:7, 48:53], 1)

    def save(self, path):
        self.do(self.storage.save, path)
        return path

    def caveats(self, annotation=None):
        return caveats(annotation or self.workspace.present, self.workspace.project.snapshot())

    def class_names(self):
        """The name of each object's class, by the object's id."""
        return class_names(self.workspace.project, self.workspace.present)

    def screen(self):
        return screen_of(self.viewer)


def screen_of(viewer):
    """What the visible layers hold, by name. An empty layer shows nothing."""
    held = {}
    for layer in (layer for layer in viewer.layers if layer.visible):
        if hasattr(layer, "level_shapes"):
            data = np.asarray(layer.data[-1] if layer.multiscale else layer.data)
            content = data.any() and (data.shape, data.astype(float).tobytes())
        else:
            content = [np.round(np.asarray(one, float), 3).tolist() for one in layer.data]
            content += layer.features.get("class", np.empty(0)).tolist()
        if content:
            held[layer.name] = content
    return held


def class_names(project, annotation):
    names = Measurement.of(annotation, project.snapshot()).class_names()
    return {number: names[number] for number in sorted(annotation.objects.labels.ids)}
