"""Render a template that extends `report_file.html`, as one file with its styles and charts."""

from typing import Any

from memesift_console.rendering import HERE, TEMPLATES
from memesift_console.report.drawing import drawn


def render_file(template: str, **values: Any) -> str:
    sheets = (HERE / "static" / name for name in ("console.css", "reports.css"))
    styles = "".join(each.read_text("utf-8") for each in sheets)
    return TEMPLATES.get_template(f"{template}.html").render(values, styles=styles, draw=drawn)
