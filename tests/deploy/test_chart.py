import json
import re
import socket
import subprocess
import tomllib

import kubernetes_validate
import pytest
import yaml

from tests.deploy.chart import (
    container,
    expanded,
    helm,
    job_words,
    of_kind,
    pods,
    render,
    service,
    words_of,
)
from tests.deploy.support import AWKWARD, ROOT, parsed, tool
from tests.support.commands import free_ports

EVERY_OPTION = {
    "imagePullSecrets": ["registry"],
    "secretName": "keys",
    "output": "/mnt/archive/results",
    "volumes": [{"name": "archive", "persistentVolumeClaim": {"claimName": "archive"}}],
    "volumeMounts": [{"name": "archive", "mountPath": "/mnt/archive"}],
    "batch": {"list": "/mnt/archive/list.csv", "workers": {"nodeSelector": {"pool": "cpu"}}},
    "triton": {"repository": "pvc://models/repository", "secretName": "triton-keys"},
    "networkPolicy": {"metricsNamespace": "monitoring"},
    "prometheus": {"enabled": True, "labels": {"release": "prometheus"}},
}


@pytest.fixture(scope="module")
def example():
    return render()


@pytest.fixture(scope="module")
def everything():
    return render(**EVERY_OPTION)


def test_helm_finds_no_fault():
    assert "0 chart(s) failed" in helm("lint", "--strict", values=EVERY_OPTION).stdout


def test_objects_and_rays_pods_fit_the_kubernetes_schemas(everything, example):
    custom = {"RayJob", "PodMonitor", "PrometheusRule"}
    built_in = [each for each in everything if each["kind"] not in custom]
    templates = [{"apiVersion": "v1", "kind": "Pod", **pod} for pod in pods(everything).values()]
    assert len(templates) == 6
    built_in += [each for each in example if each["metadata"]["name"] == "fs-server"]  # its disk
    for each in built_in + templates:
        kubernetes_validate.validate(each, "1.31", strict=True)


def test_every_mount_and_account_exists(everything):
    accounts = {each["metadata"]["name"] for each in of_kind("ServiceAccount", everything)}
    for pod in pods(everything).values():
        spec = pod["spec"]
        assert spec["serviceAccountName"] in accounts
        mounted = {each["name"] for each in spec["containers"][0]["volumeMounts"]}
        assert mounted == {each["name"] for each in spec["volumes"]}


def test_the_commands_parse_and_find_triton(example, tmp_path):
    triton = service("triton", example)
    address = f"{triton['metadata']['name']}:{triton['spec']['ports'][0]['port']}"
    assert triton["spec"]["selector"] == pods(example)["triton"]["metadata"]["labels"]
    (screen, job), (watch, watcher) = map(
        parsed, [job_words(example, tmp_path), words_of("watcher", example)]
    )
    assert (screen, watch) == ("screen", "watch")
    assert (job["ray"], job["workers"]) == ("auto", 64)
    for options, pod in ((job, "head"), (watcher, "watcher")):
        assert options["triton"] == address
        ports = {each["name"]: each["containerPort"] for each in container(pod, example)["ports"]}
        assert ports["scrape"] == options["metrics_port"]
    assert pods(example)["watcher"]["spec"]["terminationGracePeriodSeconds"] > watcher["timeout"]


def test_triton_ends_old_connections_so_that_a_new_replica_gets_work(example):
    assert "--grpc-max-connection-age=60000" in container("triton", example)["args"]


def test_the_server_listens_where_its_service_and_probes_look(example):
    command, options = parsed(words_of("server", example))
    pod, server = pods(example)["server"], container("server", example)
    ports = {each["name"]: each["containerPort"] for each in server["ports"]}
    assert (command, options["host"], options["triton"]) == ("serve", "0.0.0.0", "fs-triton:8001")
    assert ports == {"http": options["port"], "scrape": options["metrics_port"]}
    spec = service("server", example)["spec"]
    assert spec["selector"] == pod["metadata"]["labels"]
    assert [each["port"] for each in spec["ports"]] == [options["port"]]
    assert server["readinessProbe"]["httpGet"] == {"path": "/readyz", "port": "http"}
    assert server["livenessProbe"]["httpGet"] == {"path": "/healthz", "port": "http"}
    assert pod["spec"]["terminationGracePeriodSeconds"] > options["timeout"]


def test_one_server_at_a_time_has_a_spool_that_lasts(example, everything):
    named = {each["kind"]: each for each in example if each["metadata"]["name"] == "fs-server"}
    deployment, pod = named["Deployment"]["spec"], pods(example)["server"]["spec"]
    assert (deployment["replicas"], deployment["strategy"]) == (1, {"type": "Recreate"})
    (volume,) = [each for each in pod["volumes"] if "persistentVolumeClaim" in each]
    assert volume["persistentVolumeClaim"]["claimName"] == "fs-server"
    assert "keep" in named["PersistentVolumeClaim"]["metadata"]["annotations"].values()
    mounts = {each["name"]: each["mountPath"] for each in pod["containers"][0]["volumeMounts"]}
    spool = parsed(words_of("server", example))[1]["spool"]
    assert str(spool).startswith(mounts[volume["name"]] + "/")
    assert pod["securityContext"]["fsGroup"] == pod["securityContext"]["runAsGroup"]
    # With results on a volume it lies beside them, and that volume's owners are left alone.
    assert parsed(words_of("server", everything))[1]["spool"] is None
    assert not of_kind("PersistentVolumeClaim", everything)
    assert "fsGroup" not in json.dumps(everything)


def test_only_the_server_gets_the_token(everything):
    holders = [name for name, pod in pods(everything).items() if "facesift-token" in str(pod)]
    assert holders == ["server"]
    server = container("server", everything)
    key = {"name": "facesift-token", "key": "FACESIFT_TOKEN"}
    assert {"name": "FACESIFT_TOKEN", "valueFrom": {"secretKeyRef": key}} in server["env"]
    assert server["envFrom"] == [{"secretRef": {"name": "keys"}}]


def test_the_server_has_options_of_its_own():
    own = [f"--allow=s3://videos/{AWKWARD}", "--log-format", "text"]
    objects = render(options=["--frames=64"], server={"options": own})
    (_, server), (_, watcher) = (parsed(words_of(name, objects)) for name in ("server", "watcher"))
    assert (*server["allow"], server["frames"]) == (f"s3://videos/{AWKWARD}", 64)
    assert (server["log_format"], watcher["log_format"]) == ("text", "json")


@pytest.mark.parametrize("pod", ["head", "watcher", "server"])
def test_a_pod_waits_for_triton(example, pod):
    (waiter,) = pods(example)[pod]["spec"]["initContainers"]
    port = free_ports()
    assert "fs-triton/8001" in waiter["command"][-1]
    script = waiter["command"][-1].replace("fs-triton/8001", f"127.0.0.1/{port}")
    command = [*waiter["command"][:-1], script.replace("sleep 5", "sleep 0.05")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as waiting:
        assert all(waiting.stderr.readline() for _ in range(4))  # refused more than once
        with socket.create_server(("127.0.0.1", port)):
            assert waiting.wait() == 0


def test_prometheus_loads_the_alerts(everything, tmp_path):
    (rules,) = of_kind("PrometheusRule", everything)
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rules["spec"]))
    (tmp_path / "prometheus.yml").write_text("rule_files: [rules.yml]")
    command = [tool("prometheus"), f"--web.listen-address=127.0.0.1:{free_ports()}"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        started = any("Server is ready" in line for line in server.stderr)  # a bad rule ends it
        server.kill()
    assert started
    assert len(rules["spec"]["groups"][0]["rules"]) == 5


def test_values_stay_text(tmp_path):
    inputs = [f"s3://videos/{AWKWARD}", "--frames=1", "s3://videos/two\nlines"]
    output = f"s3://results/{AWKWARD}"
    objects = render(
        output=output,
        models=[AWKWARD],
        options=["--frames", "64"],
        env={"NOTE": AWKWARD},
        batch={"inputs": inputs},
        watcher={"queueUrl": AWKWARD},
    )
    (_, job), (_, watcher) = map(
        parsed, [job_words(objects, tmp_path), words_of("watcher", objects)]
    )
    assert list(job["inputs"]) == inputs
    assert watcher["queue_url"] == AWKWARD
    for options in (job, watcher):
        assert (options["output"], *options["model"], options["frames"]) == (output, AWKWARD, 64)
    for name in ("head", "worker", "watcher", "server", "triton"):
        variables = {each["name"]: each.get("value") for each in container(name, objects)["env"]}
        assert expanded(variables["NOTE"]) == AWKWARD


def test_the_users_options_take_the_place_of_the_charts(tmp_path):
    objects = render(models=["a"], options=["--workers=3", "--log-format", "text", "--model=b"])
    for _, options in map(parsed, [job_words(objects, tmp_path), words_of("watcher", objects)]):
        assert (options["workers"], options["log_format"]) == (3, "text")
        assert (*options["model"], options["metrics_port"]) == ("a", "b", 9400)


def selects(selector, labels):
    return selector.get("matchLabels", {}).items() <= labels.items()


def open_ports(objects, target, labels, namespace="ours"):
    """Which of the ports in use a pod with these labels may reach, by NetworkPolicy's rules."""

    def admits(peer):
        here = {"matchLabels": {"kubernetes.io/metadata.name": "ours"}}
        return selects(
            peer.get("namespaceSelector", here), {"kubernetes.io/metadata.name": namespace}
        ) and selects(peer.get("podSelector", {"matchLabels": {}}), labels)

    in_use = {6379, 8000, 8001, 8002, 8080, 8265, 9400, 10001}
    policies = [
        each["spec"]
        for each in of_kind("NetworkPolicy", objects)
        if selects(each["spec"]["podSelector"], pods(objects)[target]["metadata"]["labels"])
    ]
    if not policies:
        return in_use
    rules = [rule for policy in policies for rule in policy.get("ingress", [])]
    return {
        port
        for rule in rules
        if not rule.get("from") or any(map(admits, rule["from"]))
        for port in [each["port"] for each in rule.get("ports", [])] or in_use
    }


def test_only_the_pods_that_need_to_can_connect(example, everything):
    labels = {name: pod["metadata"]["labels"] for name, pod in pods(example).items()}
    for target in labels:
        assert not open_ports(example, target, {})
        assert not open_ports(example, target, labels["worker"], "theirs")
        assert not open_ports(example, target, {}, "monitoring")
        assert open_ports(everything, target, {}, "monitoring") == {8002, 9400}
    assert 8265 in open_ports(example, "head", labels["submitter"])
    assert 6379 in open_ports(example, "head", labels["worker"])
    assert not open_ports(example, "head", labels["watcher"])
    for client in ("head", "worker", "watcher", "server"):
        assert open_ports(example, "triton", labels[client]) == {8001}


def test_only_the_namespaces_named_reach_the_server(example):
    for target in pods(example):
        assert open_ports(example, target, {}, "uploads") == (
            {8080} if target == "server" else set()
        )
    assert not open_ports(example, "server", pods(example)["worker"]["metadata"]["labels"])
    assert not open_ports(render(server={"namespaces": []}), "server", {}, "uploads")


def test_the_operator_reaches_the_job_from_any_namespace_unless_one_is_named(example):
    operator = {"app.kubernetes.io/component": "kuberay-operator"}
    for namespace in ("default", "kuberay", "ours"):
        assert open_ports(example, "head", operator, namespace) == {8265}
    assert not open_ports(example, "head", {}, "default")
    narrowed = render(networkPolicy={"kuberayNamespace": "ray-system"})
    assert open_ports(narrowed, "head", operator, "ray-system") == {8265}
    assert not open_ports(narrowed, "head", operator, "default")


@pytest.mark.parametrize(
    ("place", "folder"), [("models/a b/c/", "a b/c"), ("models/", None), ("models", None)]
)
def test_triton_sees_only_its_folder_of_a_volume(place, folder):
    pod = pods(render(triton={"repository": f"pvc://{place}"}))["triton"]["spec"]
    (mount,), (volume,) = pod["containers"][0]["volumeMounts"], pod["volumes"]
    assert (volume["persistentVolumeClaim"]["claimName"], mount.get("subPath")) == (
        "models",
        folder,
    )
    assert f"--model-repository={mount['mountPath']}" in pod["containers"][0]["args"]


def test_nothing_is_public_or_privileged(example):
    (job,) = of_kind("RayJob", example)
    cluster = job["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert [each["spec"]["type"] for each in of_kind("Service", example)] == ["ClusterIP"] * 2
    assert not re.search('host(Port|Network|Path|PID)|Ingress"[,}]', json.dumps(example))
    contexts = [cluster["autoscalerOptions"]["securityContext"]]
    for name, pod in pods(example).items():
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert pod["spec"]["automountServiceAccountToken"] == (name == "head")
        containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
        contexts += [each["securityContext"] for each in containers]
    for context in contexts:
        assert context["allowPrivilegeEscalation"] is False
        assert context["capabilities"] == {"drop": ["ALL"]}


def test_only_triton_takes_a_gpu(example):
    limits = {name: container(name, example)["resources"]["limits"] for name in pods(example)}
    assert [name for name in limits if "nvidia.com/gpu" in limits[name]] == ["triton"]


def test_a_part_without_its_first_value_is_left_out():
    objects = render(batch={"inputs": []}, server={"tokenSecret": ""}, triton={"repository": ""})
    assert list(pods(objects)) == ["watcher"]
    assert parsed(words_of("watcher", objects))[1]["triton"] is None
    assert "initContainers" not in pods(objects)["watcher"]["spec"]


def test_only_a_changed_job_starts_anew(example):
    def name(objects):
        return of_kind("RayJob", objects)[0]["metadata"]["name"]

    assert name(render(watcher={"replicas": 3})) == name(example)
    assert name(render(options=["--retry-failed"])) != name(example)
    assert name(render(image="registry.example/facesift:2")) != name(example)


def test_kuberay_is_told_the_locked_version_of_ray(example):
    packages = tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    told = of_kind("RayJob", example)[0]["spec"]["rayClusterSpec"]["rayVersion"]
    assert [each["version"] for each in packages if each["name"] == "ray"] == [told]


SCRATCH = {
    "volumes": [{"name": "scratch", "emptyDir": {}}],
    "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
}
NO_PART = {
    "batch": {"inputs": []},
    "watcher": {"queueUrl": ""},
    "server": {"tokenSecret": ""},
    "triton": {"repository": ""},
}


@pytest.mark.parametrize(
    ("values", "phrase"),
    [
        (NO_PART, "nothing to install"),
        ({"image": ""}, "Set image"),
        ({"output": ""}, "Set output"),
        ({"output": "/tmp/results"}, "go with the pod"),
        ({**SCRATCH, "output": "/scratch/results"}, "go with the pod"),
        ({**EVERY_OPTION, "output": "/mnt/archive2"}, "go with the pod"),
        ({"env": {"AWS_SECRET_ACCESS_KEY": "x"}}, "secretName"),
        ({"env": {"FACESIFT_TRITON_AUTHORIZATION": "x"}}, "secretName"),
        ({"env": {"FACESIFT_TOKEN": "x"}}, "server.tokenSecret"),
        ({"env": {"FACESIFT_WEBHOOK_SECRET": "x"}}, "secretName"),
        ({**NO_PART, "server": {"tokenSecret": "token"}, "output": "/tmp"}, "go with the pod"),
        ({"server": {"replicas": 2}}, "replicas"),
        ({"server": {"namespaces": ["*"]}}, "namespaces"),
        ({"watcher": {"queueURL": "x"}}, "queueURL"),
        ({"batch": {"inputs": "s3://videos"}}, "inputs"),
        ({"batch": {"workers": {"minPods": 20}}}, "above maxPods"),
        ({"triton": {"repository": "/models"}}, "repository"),
        ({"prometheus": {"enabled": True}}, "metricsNamespace"),
    ],
)
def test_a_mistake_is_refused_before_the_install(values, phrase):
    finished = helm("template", "fs", values=values, check=False)
    assert finished.returncode != 0
    assert phrase in finished.stderr


def test_the_longest_release_name_suits_kuberay():
    objects = filter(None, yaml.safe_load_all(helm("template", "f" * 38).stdout))
    assert len(of_kind("RayJob", objects)[0]["metadata"]["name"]) == 47
    assert "Name the release" in helm("template", "f" * 39, check=False).stderr
