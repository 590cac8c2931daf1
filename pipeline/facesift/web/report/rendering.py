"""The page's template, style and scripts, made into one file that can make no request."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

_PAGE = Path(__file__).with_name("page")
# They are joined in this order, and share one scope.
_SCRIPTS = ("text.js", "marks.js", "charts.js", "detail.js", "lists.js", "main.js")


def render(**values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    style, script = _read("report.css"), "\n".join(map(_read, _SCRIPTS))
    page = environment.get_template("report.html").render(
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; img-src data:; style-src {_allowing(style)}; "
        f"script-src {_allowing(script)}; base-uri 'none'; form-action 'none'",
        **values,
    )
    return page.encode(errors="backslashreplace")


def _read(name: str) -> str:
    return (_PAGE / name).read_text(encoding="utf-8")


def _allowing(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
