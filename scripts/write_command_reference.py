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


def row(option):
    choices = getattr(option.type, "choices", None)
    value = option.metavar or (
        "\\|".join(map(str, choices)) if choices else option.type.name.upper()
    )
    names = " / ".join([max(option.opts, key=len), *option.secondary_opts])
    default = option.show_default if isinstance(option.show_default, str) else option.default
    default = ",".join(default) if isinstance(default, list | tuple) else default
    said = " Required." * option.required
    if default not in (None, "") and not option.is_flag:
        said = f" Default: {default}."
    return f"| `{names}{'' if option.is_flag else f' {value}'}` | {option.help or ''}{said} |"


def page():
    lines, first_seen = [OPENING], {}
    for name, app in (("facesift", facesift.cli.app), ("facesift-train", facesift_train.cli.app)):
        for words, command in leaves(typer.main.get_command(app), [name]):
            title = " ".join(words).removeprefix("facesift ")
            options = [each for each in command.params if isinstance(each, TyperOption)]
            arguments = [p.metavar or p.name.upper() for p in command.params if p not in options]
            lines += [f"## {title}\n", f"`{' '.join([*words, *arguments])}`: {command.help}\n"]
            rows = {row(option): max(option.opts, key=len) for option in options}
            repeated = {}
            for text, flag in rows.items():
                if first_seen.setdefault(text, title) != title:
                    repeated.setdefault(first_seen[text], []).append(f"`{flag}`")
            if own := [text for text in rows if first_seen[text] == title]:
                lines += ["| option | |", "|---|---|", *own, ""]
            for other, flags in repeated.items():
                lines.append(f"As for [{other}](#{other.replace(' ', '-')}): {', '.join(flags)}.\n")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
