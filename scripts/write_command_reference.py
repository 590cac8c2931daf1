"""Write docs/reference/commands.md from the commands: python -m scripts.write_command_reference"""

from pathlib import Path

import typer
from typer.core import TyperGroup, TyperOption

import facesift.cli
import facesift_train.cli

PAGE = Path(__file__).parents[1] / "docs/reference/commands.md"
OPENING = """# Commands

This page is made from the commands by `scripts/write_command_reference.py`; `--help` says the same.
`DEST` is [an output](../concepts.md#terms).
"""


def leaves(command, words):
    if not isinstance(command, TyperGroup):
        yield words, command
    for name, each in getattr(command, "commands", {}).items():
        yield from leaves(each, [*words, name])


def row(option, command):
    usage, text = option.get_help_record(typer.Context(command))
    return f"- `{usage}` {' '.join(text.split())}".rstrip()


def page():
    lines, first_seen = [OPENING], {}
    for name, app in (("facesift", facesift.cli.app), ("facesift-train", facesift_train.cli.app)):
        for words, command in leaves(typer.main.get_command(app), [name]):
            title = " ".join(words).removeprefix("facesift ")
            options = [each for each in command.params if isinstance(each, TyperOption)]
            arguments = [p.metavar or p.name.upper() for p in command.params if p not in options]
            lines += [f"## {title}\n", f"`{' '.join([*words, *arguments])}`: {command.help}\n"]
            rows = {row(option, command): max(option.opts, key=len) for option in options}
            repeated = {}
            for text, flag in rows.items():
                if first_seen.setdefault(text, title) != title:
                    repeated.setdefault(first_seen[text], []).append(f"`{flag}`")
            if own := [text for text in rows if first_seen[text] == title]:
                lines += [*own, ""]
            for other, flags in repeated.items():
                lines.append(f"As for [{other}](#{other.replace(' ', '-')}): {', '.join(flags)}.\n")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
