"""The service behind deploy/nginx/storeywatch.conf, with TLS and a path prefix."""

import json
import ssl
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import pytest
import trustme
from playwright.sync_api import expect, sync_playwright
from websockets.sync.client import connect

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import Receiver, Service, free_port, wait_for
from tests.deploy.plain import DEPLOY, program

PATIENCE_MS = 120_000


@contextmanager
def nginx(folder, port, upstream):
    """Gives a TLS context that trusts it."""
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    issued.private_key_pem.write_to_path(folder / "key.pem")
    site = (DEPLOY / "nginx" / "storeywatch.conf").read_text()
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace(":8000", f":{upstream}")
    site = site.replace("/etc/ssl/storeywatch", str(folder))
    users = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{user}_temp_path {folder / user};" for user in users)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
        f"http {{ access_log off; {paths}\n{site}}}"
    )
    command = [program("nginx"), "-e", folder / "nginx.log", "-c", folder / "nginx.conf"]
    with subprocess.Popen(command) as server:
        try:
            yield trusting
        finally:
            server.terminate()


def is_up(http):
    with suppress(httpx.TransportError):
        return http.head("/healthz").is_success


@pytest.mark.slow
def test_the_console_a_websocket_and_an_alerts_link_work_behind_nginx(tmp_path):
    port = free_port()
    url = f"https://127.0.0.1:{port}/monitor"
    options = "--roles", "api,predict,notify", "--public-url", url
    channel = {"name": "ground", "level": 0, "direction": "x", "unit": "g"}
    with (
        Receiver() as receiver,
        Service(tmp_path, *options, environment=receiver.environment) as service,
        nginx(tmp_path, port, service.port) as tls,
        httpx.Client(base_url=url, verify=tls, headers=service.headers, timeout=120) as http,
    ):
        wait_for(lambda: is_up(http))
        assert http.get(url).headers["location"] == f"{url}/"
        service.add(shear_structure(channels=[channel], monitor={"silence": 2}))
        address = f"{url.replace('https', 'wss')}/v1/structures/tower/samples"
        with connect(address, ssl=tls, additional_headers=service.headers) as socket:
            socket.send(json.dumps({"time": [time.time()], "channels": {"ground": [0]}}))
            assert json.loads(socket.recv()) == {"accepted": 1, "duplicates": 0}
        padded = b'{"time": [], "channels": {}}' + b" " * 2**21  # past nginx's own limit
        assert http.post("/v1/structures/tower/samples", content=padded).status_code == 202

        alert = wait_for(lambda: receiver.accepted("tower", "silence"))[0]["data"]
        assert alert["link"].startswith(f"{url}/#/")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=program("chromium"))
            page, replies = browser.new_page(ignore_https_errors=True), []
            page.set_default_timeout(PATIENCE_MS)
            page.on("response", lambda reply: replies.append((reply.url, reply.status)))
            page.goto(alert["link"])
            page.get_by_label("Token").fill(service.token)
            page.get_by_role("button", name="Sign in", exact=True).click()
            expect(page.get_by_text(alert["summary"]).first).to_be_visible(timeout=PATIENCE_MS)
            page.get_by_role("button", name="Acknowledge").first.click()
            page.get_by_role("dialog").get_by_role("button", name="Acknowledge").click()
            expect(page.get_by_role("dialog")).to_have_count(0, timeout=PATIENCE_MS)
            [cookie] = page.context.cookies()
            browser.close()
        assert service.get("tower", f"/alerts/{alert['id']}")["acknowledged"]
    assert (cookie["secure"], cookie["path"]) == (True, "/monitor/")
    assert [each for each in replies if each[1] >= 400 or not each[0].startswith(url)] == []
