"""The manual's links, and what it takes from the code."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from facesift.cli import app
from facesift.core.records import Reason
from scripts import write_command_reference

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("[em]*/README.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    return [each.partition("#") for each in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, _, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    linked = {ROOT / path for path, _, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) <= linked


def test_the_command_reference_is_up_to_date():
    written = write_command_reference.PAGE.read_text()
    assert written == write_command_reference.page(), "run scripts/write_command_reference.py"


def test_every_reason_is_explained():
    text = (ROOT / "docs/reference/verdicts.md").read_text()
    assert [reason for reason in Reason if f"`{reason}`" not in text] == []


def test_the_examples_in_the_help_parse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, command in typer.main.get_command(app).commands.items():
        _, _, named, *words = shlex.split(command.epilog)
        assert command.make_context(named, words).info_name == name
