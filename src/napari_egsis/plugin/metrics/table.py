"""The Metrics dock's table, with a row for each method and headings that explain themselves."""

from collections.abc import Sequence
from html import escape
from typing import Any

import pandas as pd
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView

from napari_egsis.evaluation.explanations import CLASS_HELP, MATCH_HELP, OBJECT_HELP
from napari_egsis.evaluation.methods import METHOD_HELP, METHODS
from napari_egsis.evaluation.objects import RATES
from napari_egsis.plugin.metrics.naming import Name
from napari_egsis.plugin.metrics.scores import ON_SCREEN, Scores
from napari_egsis.plugin.widgets.parts import Sheet
from napari_egsis.scoring.metrics import METRICS

_OBJECT_TITLES = {name: name.capitalize() for name in OBJECT_HELP} | RATES
_OBJECT_TITLES["panoptic_quality"] = "PQ"
_CLASS_TITLES = {name: title.replace(" ", "\n") for name, title in METRICS.items()}
_AWAITED = "…"
_STYLE = (
    "QTableView, QHeaderView { font-size: 8pt } QHeaderView::section { padding: 0 } "
    "QTableView::item { padding: 0 } QTableCornerButton::section { background: transparent }"
)
"""With this font and padding, all the metrics fit under the canvas of a 1280-pixel window."""


class ScoreTable(Sheet):
    def __init__(self) -> None:
        super().__init__()
        view: Any = self.view
        view.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        view.setStyleSheet(_STYLE)
        view.verticalHeader().setMinimumSectionSize(1)
        view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 5)
        view.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        view.horizontalHeader().setStretchLastSection(True)
        view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        view.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_scores(self, scores: Scores, awaited: Sequence[str]) -> None:
        """Show the scores, and an empty row for each method that is `awaited`."""
        objects = scores.kind == "objects"
        titles, helps = (_OBJECT_TITLES, OBJECT_HELP) if objects else (_CLASS_TITLES, CLASS_HELP)
        names = {name: Name(name, name) for name in awaited} | dict(scores.names)
        rows = list(scores.table.index) if objects else _in_order(names)
        cells = scores.table[list(titles)].astype(object).reindex(rows, fill_value=_AWAITED)
        headings = [names[row].heading for row in rows]
        self.show_table(
            pd.DataFrame(cells.to_numpy(), headings, [*titles.values()]), row_names=True
        )
        view: Any = self.view
        for column, name in enumerate(titles):
            view.horizontalHeaderItem(column).setToolTip(_tooltip(helps[name]))
        for number, row in enumerate(rows):
            method = names[row].full
            about = MATCH_HELP if objects else METHOD_HELP.get(method, f"{method}.")
            (heading := view.verticalHeaderItem(number)).setToolTip(_tooltip(about))
            font = view.font()
            font.setBold(row == ON_SCREEN)
            for item in (heading, *(view.item(number, column) for column in range(len(titles)))):
                item.setFont(font)
        self._fit()

    def _fit(self) -> None:
        """Be large enough for all cells, so that it is the dock that scrolls if it is too small."""
        view: Any = self.view
        top, side, frame = view.horizontalHeader(), view.verticalHeader(), 2 * view.frameWidth()
        columns = range(view.columnCount())
        width = sum(max(view.sizeHintForColumn(c), top.sectionSizeHint(c)) for c in columns)
        view.setMinimumWidth(side.sizeHint().width() + width + frame)
        view.setFixedHeight(side.length() + top.sizeHint().height() + frame)


def _in_order(names: dict[str, Name]) -> list[str]:
    """The presets keep their places, whichever is on screen. A single class needs no row."""
    classes = [row for row in names if row.startswith("Class ")]
    presets = [row for name in METHODS for row in names if names[row].heading == name]
    rest = [row for row in (ON_SCREEN, *names) if row in names and row not in classes]
    return [*dict.fromkeys(presets + rest), *classes * (len(classes) > 1)]


def _tooltip(text: str) -> str:
    return f"<p>{escape(text)}</p>"
