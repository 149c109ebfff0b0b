"""Follow docs/hosting.md: install without torch, put Caddy in front, and take part over HTTPS.

All of it is on loopback, with a certificate from Caddy's own local authority.
"""

import secrets
import socket
import ssl
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from common import PROJECT, ROOT, run, running, serving

import duckrabbit as dr
from duckrabbit.design.protocol.payloads import sample_answer


def install(folder):
    """Make the slim install in a new virtual environment, and return its `duckrabbit`."""
    requirements = ROOT / "deploy/requirements.txt"
    lines = {line for line in requirements.read_text().splitlines() if not line.startswith("#")}
    different = lines - set(PROJECT["dependencies"])
    assert not different, f"In {requirements}, but not the same in pyproject.toml: {different}"
    run(sys.executable, "-m", "venv", folder)
    pip = [folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    run(*pip, "--no-warn-conflicts", "--no-deps", ROOT)
    run(*pip, "--no-warn-conflicts", "-r", requirements)
    assert not list(folder.glob("lib/*/site-packages/torch*"))
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    print(f"The slim install takes {size / 1e6:.0f} MB.")
    return folder / "bin/duckrabbit"


@contextmanager
def behind_caddy(folder, address):
    """Run the Caddyfile of the recipe in front of the server, and yield an HTTPS client."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    recipe = (ROOT / "deploy/Caddyfile").read_text()
    site = recipe.replace("study.example.org", f"localhost:{port}").replace(
        "127.0.0.1:8000", address
    )
    local = ("admin off", "local_certs", "skip_install_trust", "auto_https disable_redirects")
    options = "\n".join(["{", *local, "default_bind 127.0.0.1", "log {", "level ERROR", "}", "}"])
    (folder / "Caddyfile").write_text(f"{options}\n{site}")
    homes = dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(folder))
    with running("caddy", "run", "--config", folder / "Caddyfile", **homes):
        # Wait until Caddy has made its certificate and answers.
        for _ in range(300):
            try:
                trust = ssl.create_default_context(
                    cafile=folder / "caddy/pki/authorities/local/root.crt"
                )
                httpx.get(
                    f"https://localhost:{port}/", verify=trust, trust_env=False
                ).raise_for_status()
                break
            except (OSError, httpx.HTTPError):
                time.sleep(0.2)
        with httpx.Client(
            base_url=f"https://localhost:{port}", verify=trust, trust_env=False, timeout=60
        ) as client:
            yield client


def take_part(client, monitor_token):
    """Answer every trial as a participant's page does, and then look at the monitor."""

    def call(method, path, body=None):
        return client.request(method, path, json=body, headers=headers).raise_for_status()

    headers = {"Authorization": f"Bearer {secrets.token_hex(24)}"}
    assert "javascript" in call("GET", "/static/main.js").headers["content-type"]
    trials = call("PUT", "/api/session", {}).json()["remaining"]
    for trial in trials:
        assert call("GET", f"/api/trials/{trial['number']}/images/0").content[1:4] == b"PNG"
        call("PUT", f"/api/trials/{trial['number']}/answer", sample_answer(trial))
    assert call("GET", "/api/session").json()["end"]["code"]
    assert "Secure" in client.get("/monitor", params={"token": monitor_token}).headers["set-cookie"]
    assert "1 complete" in call("GET", "/monitor").text
    assert len(call("GET", "/monitor/trials.csv").text.splitlines()) == 1 + len(trials)


with TemporaryDirectory() as name:
    scratch = Path(name)
    duckrabbit, study = install(scratch / "venv"), scratch / "study"
    dr.synthesize("boundary", scratch / "set", count=2, targets="3:5", seed=1)
    dr.init_study("bam-labels", study, stimuli=scratch / "set")
    run(duckrabbit, "check", study)
    token = secrets.token_hex(16)
    with serving(duckrabbit, study, DUCKRABBIT_MONITOR_TOKEN=token) as address:
        with behind_caddy(scratch, address) as client:
            take_part(client, token)
        run(duckrabbit, "status", study)
        run(duckrabbit, "backup", study)
        run(
            duckrabbit,
            "export",
            study,
            "--format",
            "psychds",
            "--models",
            "--out",
            scratch / "shared",
        )
    run(
        scratch / "venv/bin/python",
        "-c",
        "import duckrabbit.collect.prolific.pay, jwt, cryptography",
    )
    print("The hosting recipe works.")
