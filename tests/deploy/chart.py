"""Rendering the Helm chart, and reading what its pods would run."""

import json
import re
import subprocess

import yaml

from tests.deploy.support import DEPLOY, call

CHART = DEPLOY / "helm/facesift"
EXAMPLE = DEPLOY / "helm/values.example.yaml"


def helm(*words, values=None, **options):
    text = json.dumps(values or {})
    return call("helm", *words, CHART, "-f", EXAMPLE, "-f", "-", input=text, **options)


def render(**values):
    return list(filter(None, yaml.safe_load_all(helm("template", "fs", values=values).stdout)))


def of_kind(kind, objects):
    return [each for each in objects if each["kind"] == kind]


def pods(objects):
    found = {
        each["metadata"]["name"].removeprefix("fs-"): each["spec"]["template"]
        for each in of_kind("Deployment", objects)
    }
    for job in of_kind("RayJob", objects):
        cluster = job["spec"]["rayClusterSpec"]
        found["head"] = cluster["headGroupSpec"]["template"]
        found["worker"] = cluster["workerGroupSpecs"][0]["template"]
        found["submitter"] = job["spec"]["submitterPodTemplate"]
    return found


def container(name, objects):
    return pods(objects)[name]["spec"]["containers"][0]


def expanded(text):
    """What Kubernetes makes of an argument or a variable's value."""
    return re.sub(r"\$\$|\$\(\w+\)", lambda match: "$" if match[0] == "$$" else "FILLED IN", text)


def words_of(name, objects):
    its = container(name, objects)
    return [expanded(word) for word in its["command"] + its["args"]]


def service(name, objects):
    (found,) = [s for s in of_kind("Service", objects) if s["metadata"]["name"] == f"fs-{name}"]
    return found


def job_words(objects, folder):
    """Runs the job's entrypoint in a shell, with a facesift that prints its arguments."""
    (job,), (script,) = of_kind("RayJob", objects), of_kind("ConfigMap", objects)
    head = pods(objects)["head"]["spec"]
    (volume,) = [each for each in head["volumes"] if "configMap" in each]
    assert volume["configMap"]["name"] == script["metadata"]["name"]
    mounts = {each["name"]: each["mountPath"] for each in head["containers"][0]["volumeMounts"]}
    for name, text in script["data"].items():
        (folder / name).write_text(text)
    (folder / "facesift").write_text("#!/bin/sh\nprintf '%s\\0' facesift \"$@\"\n")
    (folder / "facesift").chmod(0o755)
    entrypoint = job["spec"]["entrypoint"].replace(mounts[volume["name"]], ".")
    printed = subprocess.check_output(
        entrypoint, shell=True, cwd=folder, env={"PATH": f"{folder}:/bin"}
    )
    return printed.decode().split("\0")[:-1]
