"""A mock of Prolific's API on loopback, written from Prolific's documentation."""

import json
import re
import secrets
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

TOKEN, PAGE_SIZE = "mock-token", 2
_REQUIRED = {
    "name": str,
    "description": str,
    "external_study_url": str,
    "prolific_id_option": str,
    "total_available_places": int,
    "estimated_completion_time": int,
    "reward": int,
    "completion_codes": list,
}


@cache
def private_key(name):
    return rsa.generate_private_key(65537, 2048)


class MockProlific(ThreadingHTTPServer):
    """Holds the studies, submissions and groups, and records each request in `calls`.

    Each entry of `faults` makes one later request fail, with that HTTP status. The entry "lost"
    carries out the next POST and then reports a failure, as when a reply is lost on its way.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.studies, self.submissions, self.groups = {}, {}, {}
        self.calls, self.faults, self.approvals, self.key_names = [], [], [], ["first"]
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def send_someone(self, study="study1", status="ACTIVE", person=None):
        """Start a submission, and return the parameters of its link."""
        id_, person = secrets.token_hex(12), person or secrets.token_hex(12)
        self.submissions[id_] = {
            "id": id_,
            "study": study,
            "participant_id": person,
            "status": status,
        }
        return {"PROLIFIC_PID": person, "STUDY_ID": study, "SESSION_ID": id_}

    def signed(self, link, address, *, key="first", kid=None, age=0, **claims):
        """Return `link` with a token signed `age` seconds ago. `kid` is the key that it names."""
        issued = int(time.time()) - age
        usual = {
            "aud": f"{address}?{urlencode(link)}",
            "sub": link["SESSION_ID"],
            "exp": issued + 120,
        }
        token = jwt.encode(usual | claims, private_key(key), "RS256", {"kid": kid or key})
        return link | {"prolific_token": token}

    def settle(self):
        """Carry out the requested approvals, which Prolific does some time after the request."""
        for id_ in self.approvals:
            self.submissions[id_]["status"] = "APPROVED"

    def reply(self, method, path, page, body):
        match method, *path.removeprefix("/api/v1/").split("/"):
            case "GET", "studies", "":
                return self.page(list(self.studies.values()), page)
            case "POST", "studies", "":
                if wrong := [k for k, type_ in _REQUIRED.items() if type(body.get(k)) is not type_]:
                    return 400, {"error": wrong}
                id_ = f"study{len(self.studies) + 1}"
                self.studies[id_] = body | {"id": id_, "status": "UNPUBLISHED", "workspace": "lab"}
                return 201, self.studies[id_]
            case "GET" | "PATCH", "studies", id_, "" if id_ in self.studies:
                self.studies[id_] |= body or {}
                return 200, self.studies[id_]
            case "POST", "studies", id_, "transition", "":
                before, after = {
                    "PUBLISH": ("UNPUBLISHED", "ACTIVE"),
                    "PAUSE": ("ACTIVE", "PAUSED"),
                    "START": ("PAUSED", "ACTIVE"),
                    "STOP": ("ACTIVE|PAUSED", "AWAITING REVIEW"),
                }[body["action"]]
                if not re.fullmatch(before, self.studies[id_]["status"]):
                    return 400, {"error": "not from this status"}
                self.studies[id_]["status"] = after
                return 200, self.studies[id_]
            case "GET", "studies", id_, "submissions", "":
                return self.page([s for s in self.submissions.values() if s["study"] == id_], page)
            case "POST", "submissions", "bulk-approve", "" if len(body["submission_ids"]) <= 1000:
                self.approvals += body["submission_ids"]
                return 200, "The request has been made."
            case "POST", "participant-groups", "" if body.get("workspace_id") == "lab":
                self.groups[id_ := f"group{len(self.groups) + 1}"] = set()
                return 201, {"id": id_}
            case "POST", "participant-groups", id_, "participants", "":
                self.groups[id_] |= set(body["participant_ids"])
                return 200, {}
        return 404, {"error": "not found"}

    def page(self, entries, page):
        onward = f"{self.url}/next" if page * PAGE_SIZE < len(entries) else None
        results = entries[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        return 200, {"results": results, "_links": {"next": {"href": onward}}}

    def public_keys(self):
        as_jwk = jwt.algorithms.RSAAlgorithm.to_jwk
        keys = {
            name: as_jwk(private_key(name).public_key(), as_dict=True) for name in self.key_names
        }
        return 200, {"keys": [key | {"kid": name, "alg": "RS256"} for name, key in keys.items()]}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mock, address = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        mock.calls.append((self.command, address.path))
        due = mock.faults and (mock.faults[0] != "lost" or self.command == "POST")
        fault = mock.faults.pop(0) if due else None
        if isinstance(fault, int):
            status, reply = fault, {"error": "fault"}
        elif address.path == "/.well-known/study/jwks.json":
            status, reply = mock.public_keys()
        elif self.headers["Authorization"] != f"Token {TOKEN}":
            status, reply = 401, {"error": "unknown token"}
        else:
            page = int(dict(parse_qsl(address.query)).get("page", 1))
            status, reply = mock.reply(self.command, address.path, page, body)
        self.send_response(504 if fault == "lost" else status)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass
