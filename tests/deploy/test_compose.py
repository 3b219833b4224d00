"""The compose file with its demo profile, all but Grafana, as plain processes."""

import json
import math
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from benchmarks.service.harness import Receiver
from benchmarks.service.results import add_building
from storeywatch.cli.demo_fleet import DAMAGED_STOREY
from storeywatch.store.database import Database
from tests.deploy.plain import DEPLOY, ROOT, Container, Machine, assignments, output, program

pytestmark = pytest.mark.timeout(900)  # the first to use the stack waits for the whole demo

DASHBOARDS = sorted((DEPLOY / "grafana" / "dashboards").glob("*.json"))
COLD = "linear"
"""A module whose one small kernel the workers must compile."""
OPTIONAL = re.compile(r"storeywatch_(event|mode|estimator)_|storeywatch_damage_side")
"""Metrics that not every building has. Their panels are tried on one with every figure."""


@pytest.fixture(scope="module")
def services(secrets_file):
    options = ["--profile", "demo", "config", "--format", "json"]
    return json.loads(output("docker-compose", "--env-file", secrets_file, *options))["services"]


def container(name, service):
    mounts = {
        volume["target"]: Path(volume["source"]) if volume["type"] == "bind" else volume["source"]
        for volume in service["volumes"]
    }
    test = service.get("healthcheck", {}).get("test")
    given = service["command"], service["entrypoint"], service.get("environment", {})
    return Container.of(name, service["image"], *given, mounts, test and test[1:])


@dataclass
class Stack:
    machine: Machine
    containers: dict[str, Container]
    pager: Receiver

    def __post_init__(self):
        token = self.containers["api"].environment["STOREYWATCH_TOKEN"]
        self.api = self.machine.client(8000, headers={"Authorization": f"Bearer {token}"})
        self.prometheus = self.machine.client(9090)
        self._healthy = set()

    def up(self, services, name):
        if name in self.machine.running:
            return
        for other, needs in services[name].get("depends_on", {}).items():
            self.up(services, other)
            if needs["condition"] == "service_healthy":
                self._await_health(other)
            else:
                assert self.machine.running[other].wait(60) == 0, self.machine.log(other)
        self.machine.start(self.containers[name], lambda: self._adjust(name))

    def _await_health(self, name):
        """Each check starts a program, so one that has passed is not repeated."""
        if name not in self._healthy:
            self.machine.until(lambda: self.machine.is_healthy(self.containers[name]), pause=2)
            self._healthy.add(name)

    def _adjust(self, name):
        """Scrapes every second, and fills in the receivers as a user would."""
        if name not in ("prometheus", "alertmanager"):
            return
        file = self.machine.path(self.containers[name], f"/etc/{name}") / f"{name}.yml"
        config = yaml.safe_load(file.read_text())
        config["global"] = dict.fromkeys(config.get("global", {}), "1s")
        for receiver in config.get("receivers", ()):
            receiver["webhook_configs"] = [{"url": f"{self.pager.url}/{receiver['name']}"}]
        file.write_text(yaml.safe_dump(config))

    def query(self, expression):
        """The finite values of a query; none while Prometheus starts."""
        reply = self.prometheus.get("/api/v1/query", params={"query": expression})
        assert reply.status_code in (200, 503), reply.text
        rows = reply.json()["data"]["result"] if reply.is_success else []
        return [value for row in rows if math.isfinite(value := float(row["value"][1]))]

    def paged(self, receiver, name):
        bodies = [body for path, _, body, _ in self.pager.requests if path == f"/{receiver}"]
        alerts = [alert for body in bodies for alert in json.loads(body)["alerts"]]
        return [alert for alert in alerts if alert["labels"]["alertname"] == name]


@pytest.fixture(scope="module")
def stack(services, tmp_path_factory):
    """Once Prometheus has seen the demo's damage."""
    containers = {name: container(name, s) for name, s in services.items() if name != "grafana"}
    folder = tmp_path_factory.mktemp("compose")
    with Receiver() as pager, Machine(folder, services, cold=COLD) as machine:
        stack = Stack(machine, containers, pager)
        for name in sorted(containers, key=lambda name: name in ("demo", "prometheus")):
            if name != "scrape-token":
                stack.up(services, name)
        machine.until(lambda: stack.query('ALERTS{alertname="StoreyDamaged",structure="demo"}'))
        api = containers["api"]
        add_building(Database(machine.local(api, api.environment["STOREYWATCH_REDIS_URL"])), "full")
        machine.until(lambda: stack.query('storeywatch_event_level{structure="full"}'))
        yield stack
    for name in containers:
        assert "Traceback" not in machine.log(name), machine.log(name)


def test_compose_refuses_to_start_without_each_secret(secrets_file, tmp_path):
    lines = secrets_file.read_text().splitlines()
    for absent in assignments(lines):
        (tmp_path / "env").write_text("\n".join(x for x in lines if not x.startswith(absent)))
        command = [program("docker-compose"), "--env-file", tmp_path / "env", "config"]
        done = subprocess.run(command, cwd=ROOT, env={}, capture_output=True, text=True)
        assert done.returncode != 0
        assert absent in done.stderr
        assert "make-secrets" in done.stderr


def test_secrets_are_private_and_random_and_never_replaced(secrets_file, tmp_path):
    file = tmp_path / "env"
    file.write_text("STOREYWATCH_TOKEN=mine")
    output("sh", DEPLOY / "make-secrets", file)
    first, second = (assignments(each.read_text().split()) for each in (secrets_file, file))
    assert second["STOREYWATCH_TOKEN"] == "mine"
    assert len({*first.values(), *second.values()}) == 6
    assert secrets_file.stat().st_mode & 0o077 == 0


def test_no_port_is_open_to_the_network_by_default(services):
    assert {p["host_ip"] for s in services.values() for p in s.get("ports", ())} == {"127.0.0.1"}


def test_api_and_refit_share_the_archive(services):
    api, refit = (container(name, services[name]) for name in ("api", "refit"))
    assert (
        len({each.mounts[each.environment["STOREYWATCH_DATA_DIR"]] for each in (api, refit)}) == 1
    )


def test_grafana_is_given_the_dashboards_and_prometheus(services):
    mounts = {volume["target"]: volume["source"] for volume in services["grafana"]["volumes"]}
    provided = Path(mounts["/etc/grafana/provisioning"])
    [provider], [source] = (
        yaml.safe_load(next((provided / folder).iterdir()).read_text())[key]
        for folder, key in (("dashboards", "providers"), ("datasources", "datasources"))
    )
    assert sorted(Path(mounts[provider["options"]["path"]]).iterdir()) == DASHBOARDS
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"


def test_the_rules_pass_their_tests():
    output("promtool", "test", "rules", DEPLOY / "prometheus" / "rules.test.yml")


@pytest.mark.slow
def test_promtool_passes_the_metrics(stack):
    output("promtool", "check", "metrics", input=stack.api.get("/metrics").text)


@pytest.mark.slow
def test_the_docs_list_the_metrics_and_rules_and_the_rules_use_no_other(stack):
    exported = set(re.findall(r"^# TYPE (\w+)", stack.api.get("/metrics").text, re.MULTILINE))
    rules = (DEPLOY / "prometheus" / "rules.yml").read_text()
    assert set(re.findall(r"storeywatch_\w+", rules)) <= exported
    documented = set(re.findall(r"`(\w+)", (ROOT / "docs/reference/metrics.md").read_text()))
    assert {name.removeprefix("storeywatch_") for name in exported} <= documented
    assert set(re.findall(r"alert: (\w+)", rules)) <= documented


@pytest.mark.slow
def test_damage_and_the_heartbeat_reach_their_receivers_through_alertmanager(stack):
    alert, *_ = stack.machine.until(lambda: stack.paged("engineer", "StoreyDamaged"))
    assert alert["status"] == "firing"
    assert alert["annotations"]["summary"] == f"demo has lost stiffness in storey {DAMAGED_STOREY}"
    stack.machine.until(lambda: stack.paged("heartbeat", "Heartbeat"))
    assert not [path for path, *_ in stack.pager.requests if path == "/operator"]


@pytest.mark.slow
@pytest.mark.parametrize("file", DASHBOARDS, ids=lambda file: file.stem)
def test_every_panel_has_data(stack, file):
    dashboard = json.loads(file.read_text())
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            metric, label = re.fullmatch(
                r"label_values\((\w+), (\w+)\)", variable["query"]
            ).groups()
            assert stack.query(f'{metric}{{{label}="demo"}}')
    stack.machine.until(lambda: stack.query("rate(storeywatch_refits_total[1m]) > 0"))
    for panel in dashboard["panels"]:
        assert panel["targets"]
        for target in panel["targets"]:
            id = "full" if OPTIONAL.search(target["expr"]) else "demo"
            query = target["expr"].replace("$structure", id).replace("$__rate_interval", "1m")
            assert stack.query(query), panel["title"]


@pytest.mark.slow
def test_prometheus_holds_one_token_which_can_only_read(stack):
    assert stack.machine.start(stack.containers["scrape-token"]).wait(60) == 0
    [grant] = stack.api.get("/v1/tokens").json()["tokens"]
    assert (grant["name"], grant["role"]) == ("prometheus", "read")


@pytest.mark.slow
def test_redis_is_set_up_to_lose_nothing_and_logs_are_json(stack):
    for name in ("api", "predict", "refit", "notify"):
        messages = [json.loads(line)["message"] for line in stack.machine.log(name).splitlines()]
        assert "started" in messages
        assert not [message for message in messages if "can lose" in message]


@pytest.mark.slow
def test_kernels_are_cached_in_their_volume(stack):
    predict = stack.containers["predict"]
    volume = stack.machine.path(predict, predict.environment["NUMBA_CACHE_DIR"])
    assert list(volume.rglob(f"{COLD}.*.nbi"))
