"""The image and the Compose file, as far as they can be checked without a Docker engine."""

import json
import re
import subprocess
import sys
import tomllib

import pytest

from facesift.provenance.wording import TRUST_LIST_VARIABLE
from tests.deploy.support import DEPLOY, ROOT, call, parsed

COMPOSE = DEPLOY / "compose"


def compose(settings="env.example", **env):
    words = ["--env-file", settings, "--profile", "*", "config", "--format", "json"]
    printed = call("docker-compose", *words, env=env, cwd=COMPOSE).stdout
    return json.loads(printed.replace("$$", "$"))["services"]  # it prints a file to be read again


def uncommented_settings():
    return re.sub(r"^#(?=\w)", "", (COMPOSE / "env.example").read_text(), flags=re.M)


def options_of(service):
    return parsed((service.get("entrypoint") or ["facesift"]) + (service.get("command") or []))


@pytest.fixture(scope="module")
def services():
    return compose(QUEUE_URL="https://sqs.example/1/queue")


@pytest.fixture(params=["Dockerfile", "Dockerfile.tensorrt"])
def dockerfile(request):
    return (DEPLOY / request.param).read_text()


def test_the_builder_gets_what_the_wheel_needs_and_no_more(dockerfile):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {"pyproject.toml", "uv.lock", project["project"]["readme"]}
    needed |= {*project["project"]["license-files"], *(each.split("/")[0] for each in packages)}
    copied = " ".join(re.findall(r"^COPY (?!--from)(.+) \S+$", dockerfile, re.M)).split()
    rules = re.findall(r"^[^#\n].*", (ROOT / ".dockerignore").read_text(), re.M)
    assert rules[0] == "*"
    assert set(copied) == {rule[1:] for rule in rules if rule.startswith("!")} == needed
    assert set(re.findall(r"--extra (\w+)", dockerfile)) <= set(
        project["project"]["optional-dependencies"]
    )


def test_an_image_is_pinned_and_not_root(dockerfile):
    assert re.search(r"^(ARG BASE=python:\d+\.|FROM \S+:)\d+\.\d+-", dockerfile, re.M)
    assert re.search(r"uv==\S+", (ROOT / "Makefile").read_text())[0] in dockerfile
    assert set(re.findall(r"uv sync (\S+)", dockerfile)) == {"--frozen"}
    assert re.findall(r"^USER (.+)", dockerfile, re.M) == ["1000:1000"]


def test_versions_agree(services):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert services["screen"]["image"] == f"facesift:{version}"
    assert f"appVersion: {version}\n" in (DEPLOY / "helm/facesift/Chart.yaml").read_text()
    assert services["triton"]["image"] in (DEPLOY / "helm/facesift/values.yaml").read_text()
    builder = services["triton"]["image"].replace("tritonserver", "tensorrt")
    assert f"FROM {builder}\n" in (DEPLOY / "Dockerfile.tensorrt").read_text()


def test_nothing_is_public_or_root(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert len({port["published"] for port in ports}) == len(ports)
    for service in services.values():
        assert (service["user"], service["cap_drop"]) == ("1000:1000", ["ALL"])


def test_the_commands_parse_and_meet(services):
    options = {}
    for name in ("repository", "tensorrt", "screen", "watch"):
        command, options[name] = options_of(services[name])
        assert command == name
    for writer in ("repository", "tensorrt"):
        assert f"--model-repository={options[writer]['output']}" in services["triton"]["command"]
    assert options["screen"]["triton"] == options["watch"]["triton"] == "triton:8001"
    assert options["watch"]["metrics_port"] == services["watch"]["ports"][0]["target"]
    minutes = int(services["watch"]["stop_grace_period"].removesuffix("m0s"))
    assert minutes * 60 > options["watch"]["timeout"]


def test_the_server_is_published_where_it_listens_and_its_spool_lasts(services):
    serve = services["serve"]
    command, options = options_of(serve)
    assert (command, options["host"], options["triton"]) == ("serve", "0.0.0.0", "triton:8001")
    assert [port["target"] for port in serve["ports"]] == [options["port"], options["metrics_port"]]
    assert serve["healthcheck"]["test"][-1] == f"http://127.0.0.1:{options['port']}/readyz"
    (data,) = [each["target"] for each in serve["volumes"] if each["type"] == "bind"]
    assert str(options["spool"]).startswith(f"{data}/")
    assert int(serve["stop_grace_period"].removesuffix("m0s")) * 60 > options["timeout"]


def test_secrets_and_options_come_from_the_settings(tmp_path):
    settings = uncommented_settings().replace("TOKEN=''", "TOKEN='t$k #n'")
    (tmp_path / "env").write_text(settings.replace("SECRET=''", "SECRET='whsec_x'"))
    services = compose(tmp_path / "env", HOME=str(tmp_path))
    assert [name for name, service in services.items() if "t$k #n" in str(service)] == ["serve"]
    for name in ("screen", "watch", "serve"):
        variables = services[name]["environment"]
        assert variables["FACESIFT_WEBHOOK_SECRET"] == "whsec_x"
        assert variables[TRUST_LIST_VARIABLE] == "trust.pem"
    assert options_of(services["watch"])[1]["frames"] == 64
    _, options = options_of(services["serve"])
    assert list(options["allow"]) == ["s3://example-videos/uploads/"]
    assert options["notify"] == "https://hooks.example.com/facesift"


def test_videos_keep_their_path_and_cannot_be_changed():
    folder = '/mnt/it\'s $HOME: "a" #1, видео'
    screen = compose(VIDEOS=folder, OUTPUT=f"s3://results{folder}")["screen"]
    _, options = options_of(screen)
    assert (*options["inputs"], options["output"]) == (folder, f"s3://results{folder}")
    (mount,) = [each for each in screen["volumes"] if each.get("source") == folder]
    assert (mount["target"], mount["read_only"]) == (folder, True)


def test_each_image_is_built_once_and_never_pulled(services):
    built = [service["image"] for service in services.values() if "build" in service]
    assert len(built) == len(set(built)) == 2
    for service in services.values():
        if service["image"] in built:
            assert service["pull_policy"] == ("build" if "build" in service else "never")


@pytest.mark.parametrize("name", ["screen", "watch", "serve"])
def test_a_profile_gives_a_role_that_renews_itself(name, tmp_path):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(
        "[profile screening]\nrole_arn = arn:aws:iam::111122223333:role/r\nsource_profile = me"
    )
    (tmp_path / ".aws/credentials").write_text(
        "[me]\naws_access_key_id = a\naws_secret_access_key = b"
    )
    (tmp_path / "env").write_text(uncommented_settings())
    shell = {"HOME": str(tmp_path), "AWS_ACCESS_KEY_ID": "old", "AWS_SECRET_ACCESS_KEY": "old"}
    service = compose(tmp_path / "env", **shell)[name]
    (mount,) = [each for each in service["volumes"] if each.get("source") == f"{tmp_path}/.aws"]
    assert mount["read_only"]
    inside = {
        variable: value.replace(mount["target"], mount["source"])
        for variable, value in service["environment"].items()
        if value is not None
    }
    script = "import boto3; print(boto3.Session().get_credentials().method)"
    env = inside | {"AWS_EC2_METADATA_DISABLED": "true"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env) == b"assume-role\n"


def test_the_shells_profile_stays_out_without_its_files():
    assert "AWS_PROFILE" not in compose(AWS_PROFILE="mine")["watch"]["environment"]


def test_a_missing_setting_is_named():
    words = ["--env-file", "/dev/null", "config"]
    finished = call("docker-compose", *words, env={"RUN_AS": "1:1"}, cwd=COMPOSE, check=False)
    assert finished.returncode != 0
    assert "DATA is missing a value: set it in .env" in finished.stderr
