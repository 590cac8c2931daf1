"""A template, with its styles and scripts inside it, and a policy that lets nothing else run."""

import base64
import json
import secrets
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

_SHARED = Path(__file__).with_name("page")


@dataclass(frozen=True)
class Template:
    folder: Path
    name: str
    may_load: str  # directives of the content security policy

    def render(self, **values: Any) -> tuple[bytes, str]:
        """The page and its policy, which it also holds itself."""
        nonce = secrets.token_urlsafe()
        policy = (
            f"default-src 'none'; {self.may_load}; style-src 'nonce-{nonce}'; "
            f"script-src 'nonce-{nonce}'; base-uri 'none'; form-action 'none'"
        )
        template = _environment(self.folder).get_template(self.name)
        page = template.render(nonce=nonce, policy=policy, **values)
        return page.encode(errors="backslashreplace"), policy


@cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _SHARED]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    files = {path: path.read_bytes() for each in (_SHARED, folder) for path in each.glob("*.*s")}
    style = b"".join(data for path, data in files.items() if path.suffix == ".css")
    environment.globals["style"] = Markup(style.decode())
    # An import map of data URLs lets ES modules import each other within one file.
    environment.globals["modules"] = {
        path.name: f"data:text/javascript;base64,{base64.b64encode(data).decode()}"
        for path, data in files.items()
        if path.suffix == ".js"
    }
    environment.filters["thousands"] = "{:,}".format
    environment.filters["utc"] = "{:%Y-%m-%d %H:%M} UTC".format
    environment.filters["quoted"] = shlex.quote
    environment.filters["from_json"] = json.loads
    return environment
