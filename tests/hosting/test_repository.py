import json
import re
import shlex
import shutil

import onnx
import onnx.parser
import pytest

from facesift.core.errors import FacesiftError
from facesift.hosting import model_config
from facesift.hosting.repository import onnx_servable, publish
from facesift.inference.bundle import load_bundle
from facesift.inference.inputs import FACES
from tests.support.bundles import write_bundle
from tests.support.commands import assert_one_line_error, run
from tests.support.contract import MODEL_REPO, check_published_config


@pytest.fixture
def add(tmp_path):
    def add_one(divisor=255.0, **card):
        folder = write_bundle(tmp_path / "bundles/m", divisor=divisor, **card)
        return publish(onnx_servable(load_bundle(folder)), tmp_path / "repository").version

    return add_one


def test_the_command_writes_the_published_config_and_the_very_weights(tmp_path, brightness):
    finished = run("repository", "starter", brightness, "--output", tmp_path)
    assert "starter:1 added" in finished.stdout
    starter = load_bundle("starter")
    assert (tmp_path / "starter/1/model.onnx").read_bytes() == (
        starter.path / "model.onnx"
    ).read_bytes()
    config = model_config.read_config(tmp_path / "starter/config.pbtxt")
    assert model_config.cards(config) == {1: starter.card}
    del config.parameters["facesift.card.1"]
    assert model_config.as_text(config) == (MODEL_REPO / "starter/config.pbtxt").read_text()
    check_published_config("starter", starter)
    outputs = model_config.read_config(tmp_path / "brightness/config.pbtxt").output
    assert [(each.name, list(each.dims)) for each in outputs] == [("score", [1])]


def test_only_other_weights_add_a_version_and_no_number_is_used_twice(add, tmp_path):
    assert [add(), add(), add(300.0), add()] == [1, 1, 2, 3]
    shutil.rmtree(tmp_path / "repository/m/3")
    assert [add(300.0), add(400.0)] == [2, 4]


def test_a_users_settings_are_kept(add, tmp_path):
    add()
    path = tmp_path / "repository/m/config.pbtxt"
    path.write_text(path.read_text() + "instance_group [{ count: 3 }]  # mine\n")
    add(300.0)
    assert model_config.read_config(path).instance_group[0].count == 3


def cuda_options(path):
    config = model_config.read_config(path)
    (cuda,) = config.optimization.execution_accelerators.gpu_execution_accelerator
    search = config.parameters["cudnn_conv_algo_search"].string_value
    return cuda.name, dict(cuda.parameters), search


@pytest.mark.parametrize("name", ["starter", "mswt", "cgformer"])
def test_a_gpu_computes_as_device_cuda_does(name):
    assert cuda_options(MODEL_REPO / name / "config.pbtxt") == ("cuda", {"use_tf32": "0"}, "1")


def test_an_existing_repository_gets_the_gpu_options_that_it_has_not_set(add, tmp_path):
    add()
    path = tmp_path / "repository/m/config.pbtxt"
    config = model_config.read_config(path)
    config.ClearField("optimization")
    config.parameters.pop("cudnn_conv_algo_search", None)
    path.write_text(model_config.as_text(config))
    assert add() == 1
    assert cuda_options(path) == ("cuda", {"use_tf32": "0"}, "1")

    mine = path.read_text().replace('value: "1"', 'value: "2"').replace('value: "0"', 'value: "1"')
    path.write_text(f"{mine}# mine")
    add()
    assert path.read_text().endswith("# mine")
    add(300.0)
    assert cuda_options(path) == ("cuda", {"use_tf32": "1"}, "2")


def test_a_new_version_states_the_memory_that_the_reload_needs(add, tmp_path, brightness):
    add(300.0)
    add(400.0)
    words = ["repository", brightness, "--name", "m", "--output", tmp_path / "repository"]
    assert "room for 5 copies" in run(*words).stdout
    assert "copies" not in run(*words).stdout


def test_the_top_of_a_disk_is_refused(add, tmp_path):
    (tmp_path / "repository/lost+found").mkdir(parents=True)
    with pytest.raises(FacesiftError, match=r"lost\+found.*a folder inside"):
        add()


def test_the_manuals_upload_deletes_and_ends_with_the_configs():
    manual = (MODEL_REPO.parent / "docs/reference/serving.md").read_text()
    sync, configs = map(shlex.split, re.findall(r"^aws s3 .*", manual, re.M))
    assert sync[2:] == ["sync", *configs[3:5], "--delete"]
    # `sync` would pass over a config that a rollback has left unchanged.
    assert configs[2] == "cp"
    assert configs[5:] == ["--recursive", "--exclude", "*", "--include", "*/config.pbtxt"]


def test_a_copy_of_model_repo_takes_weights(tmp_path):
    shutil.copytree(MODEL_REPO, tmp_path / "copy")
    assert publish(onnx_servable(load_bundle("starter")), tmp_path / "copy").version == 1


def test_a_cards_text_stays_text(add, tmp_path):
    terms = '" } }\nbackend: "python" \\ 顔'
    add(terms=terms)
    config = model_config.read_config(tmp_path / "repository/m/config.pbtxt")
    assert config.backend == "onnxruntime"
    assert json.loads(config.parameters["facesift.card.1"].string_value)["terms"] == terms


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"name": "../m"}, "--name"), ({"input_name": "images"}, "does not run")],
)
def test_what_triton_could_not_load_is_not_written(fault, message, add, tmp_path):
    with pytest.raises(FacesiftError, match=message):
        add(**fault)
    assert not (tmp_path / "repository").exists()


def test_a_fixed_batch_size_is_refused(brightness):
    model = onnx.load(brightness / "model.onnx")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    with pytest.raises(FacesiftError, match="no free batch axis"):
        model_config.output_shapes(model, "m", FACES)


def test_weights_with_fewer_outputs_need_another_name(tmp_path, brightness):
    publish(onnx_servable(load_bundle("starter")), tmp_path)
    finished = run("repository", brightness, "--name", "starter", "--output", tmp_path)
    assert_one_line_error(finished, "another --name")
    assert not (tmp_path / "starter/2").exists()
