"""Dab three cells on a time-lapse's first frame, and measure each as it moves and fades."""

import numpy as np
from skimage.draw import disk

import napari_egsis as egsis

rng = np.random.default_rng(0)
starts = np.array([(20, 20), (50, 140), (80, 30)])
velocities = np.array([(0, 6), (0, -5), (-1, 3)])
film = np.full((16, 100, 160), 200.0)
for time, frame in enumerate(film):
    for centre in starts + time * velocities:
        frame[disk(centre, 9)] += 600 * 0.95**time
film += rng.normal(0, 15, film.shape)

strokes = np.zeros(film.shape[1:], np.uint8)
strokes[94:97, 10:150] = 1
for label, centre in enumerate(starts, 2):
    strokes[disk(centre, 3)] = label

objects = egsis.track(film, {0: strokes})
table = egsis.measure(objects, film, spacing=(30, 0.5, 0.5), units=("s", "um", "um"))
table.to_csv("cells.csv", index=False)

steps = table.groupby("id")[["centroid_y", "centroid_x", "time_seconds"]].diff()
table["speed"] = 60 * np.hypot(steps["centroid_y"], steps["centroid_x"]) / steps["time_seconds"]
speeds = table.groupby("id")["speed"].mean()
for label, speed in speeds.items():
    print(f"Cell {label} moves {speed:.1f} µm a minute.")
