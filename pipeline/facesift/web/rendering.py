"""A template, with its styles and scripts inside it, and a policy that lets nothing else run."""

import base64
import hashlib
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

_SHARED = Path(__file__).with_name("page")
_SHARED_ASSETS = ("shared.css", "text.js", "charts.js", "detail.js", "lists.js", "keys.js")


@dataclass(frozen=True)
class Template:
    folder: Path
    name: str
    assets: Sequence[str]  # they follow the shared ones in this order, and scripts share one scope
    may_load: str  # directives of the content security policy

    def render(self, **values: Any) -> tuple[bytes, str]:
        """The page and its policy, which it also holds itself."""
        style, script, policy = _inlined(self.folder, tuple(self.assets), self.may_load)
        template = _environment(self.folder).get_template(self.name)
        page = template.render(style=Markup(style), script=Markup(script), policy=policy, **values)
        return page.encode(errors="backslashreplace"), policy


@cache
def _inlined(folder: Path, assets: tuple[str, ...], may_load: str) -> tuple[str, str, str]:
    files = [_SHARED / name for name in _SHARED_ASSETS]
    files += [folder / name for name in assets]
    style, script = (
        "\n".join(file.read_text(encoding="utf-8") for file in files if file.suffix == kind)
        for kind in (".css", ".js")
    )
    policy = (
        f"default-src 'none'; {may_load}; style-src {_allowing(style)}; "
        f"script-src {_allowing(script)}; base-uri 'none'; form-action 'none'"
    )
    return style, script, policy


@cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _SHARED]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    environment.filters["utc"] = "{:%Y-%m-%d %H:%M} UTC".format
    environment.filters["quoted"] = shlex.quote
    environment.filters["from_json"] = json.loads
    return environment


def _allowing(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
