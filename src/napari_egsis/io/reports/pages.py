"""Write self-contained HTML pages, in which users' text is escaped."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import jinja2

from napari_egsis.io.access import writing


def write_page(path: Path, template: str, **values: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["base64"] = lambda data: b64encode(data).decode()
    page = pages.get_template(template).render(**values)
    with writing(path) as file:
        file.write(page.encode(errors="replace"))
