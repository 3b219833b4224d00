"""PagerDuty, Opsgenie, Twilio, a webhook and a mail server on loopback, with their limits."""

import email
import email.policy
import json
import re
import ssl
import threading
import time
import uuid
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from apprise import Apprise
from apprise.plugins import jira, opsgenie, pagerduty, twilio

from benchmarks.service.harness import free_port

KEY = "0123456789abcdef0123456789abcdef"
PAGERDUTY, OPSGENIE, JIRA = f"pagerduty://{KEY}@{KEY}", f"opsgenie://{KEY}", f"jira://{KEY}"
TWILIO = f"twilio://AC{KEY}:{KEY}@15005550006"
UNKNOWN_NUMBER = "+15005550001"
PASSWORD = "correct-horse"

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    Apprise.instantiate(PAGERDUTY)  # loads every plugin, and one imports `imghdr`


class Services(ThreadingHTTPServer):
    """`fails(path)` may answer "refused", or "lost" to take a request and lose the reply."""

    request_queue_size = 64

    def __init__(self, monkeypatch):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.incidents, self.texts, self.hooks = [], [], []
        self.fails = lambda path: None
        self.lock = threading.Lock()
        for lookup, path in (
            (pagerduty.PAGERDUTY_API_LOOKUP, "/v2/enqueue"),
            (opsgenie.OPSGENIE_API_LOOKUP, "/v2/alerts"),
            (jira.JIRA_API_LOOKUP, "/v2/alerts"),
        ):
            for region in list(lookup):
                monkeypatch.setitem(lookup, region, self.url + path)
        for name in ("notify_sms_url", "notify_call_url"):
            monkeypatch.setattr(twilio.NotifyTwilio, name, self.url + "/twilio/{sid}")
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    @property
    def open(self):
        return [each for each in self.incidents if each["state"] != "resolved"]

    def answer(self, path, headers, body):
        if path == "/v2/enqueue":
            return self._pagerduty(json.loads(body))
        if path.startswith("/v2/alerts"):
            if headers["authorization"] != f"GenieKey {KEY}":
                return 401, {"message": "Could not authenticate"}
            return self._opsgenie(path, json.loads(body))
        if path.startswith("/twilio"):
            fields = {name: value for name, [value] in parse_qs(body.decode()).items()}
            if len(fields["Body"]) > 1600:
                return 400, {"code": 21617, "message": "The body exceeds 1600 characters"}
            if fields["To"] == UNKNOWN_NUMBER:
                return 400, {"code": 21211, "message": "Invalid 'To' Phone Number"}
            self.texts.append({"to": fields["To"], "text": fields["Body"], "time": time.time()})
            return 201, {}
        self.hooks.append({"path": path, "id": headers["webhook-id"], **json.loads(body)})
        return 200, {}

    def _pagerduty(self, event):
        key, action = event.get("dedup_key"), event["event_action"]
        if event["routing_key"] != KEY:
            return 400, {"errors": [f"Invalid routing key {event['routing_key']}"]}
        if len(key or "") > 255 or (action != "trigger" and not key):
            return 400, {"errors": ["Invalid dedup key"]}
        if action != "trigger":
            self._act(key, f"{action.removesuffix('e')}ed")
        elif len((payload := event["payload"])["summary"]) > 1024:
            return 400, {"errors": ["The summary is too long"]}
        else:
            self._trigger(key, payload["summary"], payload["severity"] == "critical")
        return 202, {}

    def _opsgenie(self, path, body):
        """A request's id is not its alert's id, so only an alias can name an alert here."""
        if named := re.fullmatch(r"/v2/alerts/([^/]+)/(close|acknowledge)\?(.*)", path):
            if named[3] == "identifierType=alias":
                self._act(unquote(named[1]), "resolved" if named[2] == "close" else "acknowledged")
        elif len(body["message"]) > 130 or len(body["description"]) > 15_000:
            return 422, {"message": "Too long"}
        else:
            text = f"{body['message']}\n{body['description']}"
            self._trigger(body.get("alias"), text, body["priority"] == "P1")
        return 202, {"requestId": uuid.uuid4().hex}

    def _trigger(self, key, text, critical):
        for incident in self.open:
            if key and incident["key"] == key:
                incident["events"] += 1
                return
        fields = {"key": key, "text": text, "critical": critical, "time": time.time()}
        self.incidents.append({"state": "triggered", "events": 1, **fields})

    def _act(self, key, state):
        for incident in self.open:
            if incident["key"] == key:
                incident["state"] = state


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status, reply = self.rfile.read(int(self.headers["content-length"])), 503, {}
        with self.server.lock:
            if (failure := self.server.fails(self.path)) != "refused":
                status, reply = self.server.answer(self.path, self.headers, body)
        self.send_response(503 if failure else status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


class Mail(list):
    """Needs STARTTLS and the password, and knows no address that begins `nobody`."""

    def __init__(self, authority):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        self.server = Controller(
            self,
            "127.0.0.1",
            free_port(),
            ready_timeout=60,
            server_hostname="localhost",
            tls_context=context,
            require_starttls=True,
            auth_required=True,
            authenticator=lambda *given: AuthResult(
                success=given[-1].password == PASSWORD.encode(), handled=False
            ),
        )

    def url(self, to, password=PASSWORD):
        place = f"127.0.0.1:{self.server.port}"
        return f"mailtos://monitor:{password}@{place}?from=monitor@example.org&to={to}"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        parsed = email.message_from_bytes(envelope.content, policy=email.policy.default)
        text = parsed.get_body(["plain"]).get_content()
        fields = {"subject": parsed["subject"], "text": text, "time": time.time()}
        self.extend({"to": to, **fields} for to in envelope.rcpt_tos)
        return "250 OK"
