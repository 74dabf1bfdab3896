"""Tables for spreadsheets."""

from typing import Any

import pandas as pd

from napari_egsis.io.access import PathLike, writing


def write_csv(path: PathLike, table: pd.DataFrame) -> None:
    """With a BOM, by which Excel knows UTF-8, and with no text that a spreadsheet would run."""
    with writing(path) as file:
        table.map(_as_text).rename(columns=_as_text).to_csv(
            file, index=False, encoding="utf-8-sig", lineterminator="\r\n"
        )


def _as_text(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r", "\n")
    ):
        return f"'{value}"
    return value
