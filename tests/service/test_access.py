import json
import re
import subprocess
import sys

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import Service

PUBLIC = {"/healthz", "/readyz"}
FRAME = json.dumps({"time": [], "channels": {}})


def issue(service, role, structure=None):
    body = {"name": f"a {role} token", "role": role, "structure": structure}
    issued = service.http.post("/v1/tokens", json=body).json()
    return issued["id"], {"Authorization": f"Bearer {issued['token']}"}


def stream(service, id, **options):
    return connect(f"ws://127.0.0.1:{service.port}/v1/structures/{id}/samples", **options)


@pytest.fixture(scope="module")
def routes(service):
    service.add(shear_structure(id="guarded"))
    paths = service.http.get("/openapi.json").json()["paths"]
    found = [(method.upper(), path) for path in paths.keys() - PUBLIC for method in paths[path]]
    return [(method, re.sub(r"\{\w+\}", "guarded", path)) for method, path in found]


def reachable(service, routes, headers):
    with httpx.Client(base_url=service.url, headers=headers) as http:
        statuses = {route: http.request(*route, content="{").status_code for route in routes}
    return {route for route, status in statuses.items() if status != 403}


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Cookie": "a=b"}])
def test_every_route_that_is_not_public_needs_a_token(service, routes, headers):
    with httpx.Client(base_url=service.url, headers=headers) as http:
        assert len(routes) > 30
        for route in [*routes, ("GET", "/openapi.json")]:
            assert http.request(*route, content="{").status_code == 401, route
        assert {http.get(path).status_code for path in (*PUBLIC, "/")} == {200}
    with pytest.raises(InvalidStatus, match="401"):
        stream(service, "guarded", additional_headers=headers)


def test_each_role_reaches_its_own_routes_and_no_other(service, routes):
    own = "/v1/structures/guarded"
    secret = ("/v1/tokens", "/v1/receivers")
    reading = {r for r in routes if (r[0] == "GET" and r[1] not in secret) or r[1] == "/v1/session"}
    operated = f"{own}/alerts", f"{own}/silences", f"{own}/events/guarded/inspections"
    operating = {r for r in routes if r[1].startswith(operated)}
    sending = {("POST", f"{own}/samples"), ("GET", own), ("GET", f"{own}/clock")}
    sending |= {("POST", f"{own}/records")}.intersection(routes)

    assert reachable(service, routes, issue(service, "read")[1]) == reading
    assert reachable(service, routes, issue(service, "operator")[1]) == reading | operating
    assert reachable(service, routes, issue(service, "ingest", "guarded")[1]) == sending
    assert not reachable(service, routes, issue(service, "ingest", "another")[1])
    with pytest.raises(InvalidStatus, match="403"):
        stream(service, "guarded", additional_headers=issue(service, "read")[1])


def test_a_revoked_token_loses_its_open_websocket_and_was_never_stored(service, routes):
    id, headers = issue(service, "ingest", "guarded")
    with stream(service, "guarded", additional_headers=headers) as socket:
        socket.send(FRAME)
        assert "accepted" in socket.recv()
        assert service.http.delete(f"/v1/tokens/{id}").status_code == 204
        socket.send(FRAME)
        assert json.loads(socket.recv())["error"]["code"] == "unauthorized"
    secrets = [headers["Authorization"].split()[1].encode(), service.token.encode()]
    for file in (path for path in service.folder.rglob("*") if path.is_file()):
        assert not any(secret in file.read_bytes() for secret in secrets), file


def test_a_session_cookie_works_from_its_own_origin_while_its_token_lives(service):
    id, headers = issue(service, "read")
    with httpx.Client(base_url=service.url) as browser:
        cookie = browser.post("/v1/session", headers=headers).headers["set-cookie"].lower()
        assert "httponly" in cookie
        assert "samesite=strict" in cookie
        assert browser.get("/v1/fleet", headers={"Origin": service.url}).status_code == 200
        assert browser.get("/v1/fleet", headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
        service.http.delete(f"/v1/tokens/{id}")
        assert browser.get("/v1/fleet").status_code == 401


def test_with_no_token_only_this_machines_own_pages_are_answered(tmp_path):
    with Service(tmp_path, "--roles", "api", "--max-connections", 2, token=None) as service:
        service.add(shear_structure())
        for headers in ({"Origin": "https://example.org"}, {"Host": "example.org"}):
            assert service.http.get("/v1/structures", headers=headers).status_code == 403
        with pytest.raises(InvalidStatus, match="403"):
            stream(service, "tower", origin="https://example.org")
        with stream(service, "tower"), stream(service, "tower", origin=service.url):
            reply = service.http.get("/v1/structures")
            assert (reply.status_code, reply.headers["retry-after"]) == (429, "5")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "STOREYWATCH_TOKEN"),
        (["--roles", "api,refti"], "refti"),
        (["--roles", "mqtt"], "--mqtt-url"),
        (["--redis-url", "127.0.0.1:6379"], "--redis-url"),
        (["--webhook-url", "http://127.0.0.1:9/"], "secret"),
    ],
)
def test_serve_refuses_bad_options_with_one_message(tmp_path, options, cause):
    command = [sys.executable, "-m", "storeywatch", "serve", "--port", "0", *options]
    done = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_revoking_a_token_closes_its_idle_websocket(service, routes):
    id, headers = issue(service, "ingest", "guarded")
    with stream(service, "guarded", additional_headers=headers) as socket:
        service.http.delete(f"/v1/tokens/{id}")
        assert json.loads(socket.recv(60))["error"]["code"] == "unauthorized"
        with pytest.raises(ConnectionClosed):
            socket.recv(60)


def test_an_owners_token_shows_nothing_of_other_buildings(service, routes):
    service.add(shear_structure(id="owned"))
    service.http.post("/v1/structures/guarded/silences", json={"seconds": 60})
    body = {"name": "owner", "role": "read", "structures": ["owned"]}
    headers = {
        "Authorization": f"Bearer {service.http.post('/v1/tokens', json=body).json()['token']}"
    }
    with httpx.Client(base_url=service.url, headers=headers) as http:
        assert [each["id"] for each in http.get("/v1/fleet").json()["structures"]] == ["owned"]
        assert http.get("/v1/structures/owned/status").status_code == 200
        for method, path in routes:
            if method == "GET" and (reply := http.get(path)).is_success:
                assert "guarded" not in path + reply.text, path


def test_a_loggers_token_ends_with_its_building(service):
    service.add(shear_structure(id="rebuilt"))
    _, headers = issue(service, "ingest", "rebuilt")
    path = "/v1/structures/rebuilt/samples"
    assert service.http.post(path, content=FRAME, headers=headers).status_code == 202
    service.http.delete("/v1/structures/rebuilt")
    service.add(shear_structure(id="rebuilt"))
    assert service.http.post(path, content=FRAME, headers=headers).status_code == 401
