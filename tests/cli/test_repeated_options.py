import pytest
import typer
from typer.core import TyperGroup, TyperOption

import facesift.cli
import facesift_train.cli
from tests.support.commands import assert_one_line_error, run
from tests.support.outputs import facesift as call
from tests.support.outputs import write_scores


def single_valued(command, path=()):
    if isinstance(command, TyperGroup):
        for name, inner in command.commands.items():
            yield from single_valued(inner, (*path, name))
    for option in command.params:
        if isinstance(option, TyperOption) and not option.multiple and not option.is_flag:
            yield path, option.opts


@pytest.mark.parametrize("app", [facesift.cli.app, facesift_train.cli.app], ids=["main", "train"])
def test_no_command_drops_a_value(app, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = typer.main.get_command(app)
    options = list(single_valued(program))
    assert len(options) > 30
    for path, names in options:
        words = [*path, f"{names[0]}=1", names[-1], "2"]
        with pytest.raises(typer.TyperException, match=f"{names[0]} is given 2 times"):
            program.main(words, standalone_mode=False)


def test_the_refusal_is_one_line():
    finished = run("calibrate", "out", "--labels", "a.csv", "--labels", "b.csv")
    assert_one_line_error(finished, "--labels is given 2 times; give it once.")
    assert finished.returncode == 2


def test_repeatable_options_and_values_that_look_like_options_pass(tmp_path):
    write_scores(tmp_path, {"/a.mp4": 0.5, "/b.mp4": None}, model="--model")
    words = ["--status", "scored", "--status", "no_face", "--model", "--model"]
    assert call("results", tmp_path, *words).count(".mp4") == 2
