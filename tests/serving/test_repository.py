import json
import shutil

import onnx
import onnx.parser
import pytest

from facesift.bundle import load_bundle
from facesift.errors import FacesiftError
from facesift.serving import model_config
from facesift.serving.repository import onnx_servable, publish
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
    assert (tmp_path / "starter/1/model.onnx").read_bytes() == starter.weights.read_bytes()
    config = model_config.read_config(tmp_path / "starter/config.pbtxt")
    assert model_config.cards(config) == {1: starter.card}
    config.ClearField("parameters")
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
        model_config.output_shapes(model, "m")


def test_weights_with_fewer_outputs_need_another_name(tmp_path, brightness):
    publish(onnx_servable(load_bundle("starter")), tmp_path)
    finished = run("repository", brightness, "--name", "starter", "--output", tmp_path)
    assert_one_line_error(finished, "another --name")
    assert not (tmp_path / "starter/2").exists()
