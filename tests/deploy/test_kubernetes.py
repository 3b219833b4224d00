"""The manifests: valid, consistent, and able to start as plain processes."""

import re

import pytest
import yaml

from tests.deploy.plain import DEPLOY, Container, Machine, assignments, output


@pytest.fixture(scope="module")
def built():
    return output("kustomize", "build", DEPLOY / "kubernetes")


def named(built, *kinds):
    return {d["metadata"]["name"]: d for d in yaml.safe_load_all(built) if d["kind"] in kinds}


def pods(built):
    found = named(built, "StatefulSet", "Deployment")
    return {name: each["spec"]["template"] for name, each in found.items()}


def environment(built, pod, secrets):
    """As the kubelet makes it, with the variables that it adds for Services."""
    [spec], found = pod["containers"], {}
    if pod.get("enableServiceLinks", True):
        found = {f"{name.upper()}_PORT": "tcp://192.0.2.1:1" for name in named(built, "Service")}
    for source in spec.get("envFrom", ()):
        found |= named(built, "ConfigMap")[source["configMapRef"]["name"]]["data"]
    for entry in spec["env"]:
        if "value" in entry:
            found[entry["name"]] = expanded(entry["value"], found)
        elif not (reference := entry["valueFrom"]["secretKeyRef"]).get("optional"):
            found[entry["name"]] = secrets[reference["key"]]
    return found


def expanded(text, variables):
    return re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], text)


def container(built, name, pod, secrets):
    [spec], variables = pod["containers"], environment(built, pod, secrets)
    shared = {v["name"] for v in pod.get("volumes", ()) if "persistentVolumeClaim" in v}
    mounts = {
        mount["mountPath"]: mount["name"] if mount["name"] in shared else f"{name}-{mount['name']}"
        for mount in spec["volumeMounts"]
    }
    command = [expanded(word, variables) for word in spec["args"]]
    probe = spec.get("readinessProbe", {}).get("exec", {}).get("command")
    return Container.of(name, spec["image"], command, None, variables, mounts, probe)


def test_the_manifests_are_valid(built, tmp_path):
    (tmp_path / "all.yaml").write_text(built)
    report = output("kubernetes-validate", "--strict", tmp_path / "all.yaml")
    assert report.count(" passed for resource ") == len(list(yaml.safe_load_all(built)))


def test_each_service_selects_one_kind_of_pod_and_a_port_of_it(built):
    for service in named(built, "Service").values():
        wanted, [port] = service["spec"]["selector"].items(), service["spec"]["ports"]
        [pod] = [p for p in pods(built).values() if wanted <= p["metadata"]["labels"].items()]
        [opened] = pod["spec"]["containers"][0]["ports"]
        assert (opened["name"], opened["containerPort"]) == (port["targetPort"], port["port"])


@pytest.mark.slow
def test_every_pod_starts_and_passes_its_probes_and_stops(built, secrets_file, tmp_path):
    secrets = assignments(secrets_file.read_text().split())
    specs = {name: pod["spec"] for name, pod in pods(built).items()}
    containers = {name: container(built, name, pod, secrets) for name, pod in specs.items()}
    assert containers["api"].mounts["/data"] == containers["refit"].mounts["/data"]
    with Machine(tmp_path, named(built, "Service")) as machine:
        for each in containers.values():
            machine.start(each)
        machine.until(lambda: machine.is_healthy(containers["redis"]))
        api, [spec] = machine.client(8000), specs["api"]["containers"]
        machine.until(lambda: all(api.get("/readyz").json()["workers"].values()))
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert api.get(spec[probe]["httpGet"]["path"]).status_code == 200
        assert api.get("/metrics").status_code == 401
        for name in ("api", "predict", "refit", "notify"):
            assert machine.stop(name) == 0
            assert '"level": "error"' not in machine.log(name)
            assert "can lose" not in machine.log(name)
