"""A real PostgreSQL server for the tests. Run as a script, this installs it if there is none."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

MISSING = "These tests need PostgreSQL's server. Install it, and put its initdb on the PATH."


def program(name):
    # Debian keeps the server's programs off the PATH.
    return [*sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")), shutil.which(name)][0]


class Postgres:
    """A temporary server on loopback.

    Tests crash only its process, never the computer, so they need no `fsync`. Benchmarks do.
    """

    def __init__(self, *, fsync=False):
        self.fsync = fsync

    def __enter__(self):
        assert program("initdb"), MISSING
        # PostgreSQL refuses to run as root, and no other user may enter root's pytest folders.
        self.folder = Path(tempfile.mkdtemp(prefix="duckrabbit-postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.run(
            "initdb", "--no-sync", "--auth=trust", "--username=lab", "--encoding=UTF8", "--locale=C"
        )
        # synchronous_commit is off, as on some hosts. duckrabbit must notice and turn it on.
        with (self.folder / "data/postgresql.conf").open("a") as settings:
            settings.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n"
                "unix_socket_directories = ''\nsynchronous_commit = off\n"
                f"wal_writer_delay = 10s\nfsync = {self.fsync}\n"
            )
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        self.run("pg_ctl", "start", "--wait", "--log", self.folder / "log")

    def crash(self):
        self.run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def run(self, name, *arguments):
        command = [program(name), "--pgdata", self.folder / "data", *arguments]
        done = subprocess.run(
            command, user=self.user, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    @contextmanager
    def database(self):
        """Yield the URL of a new, empty database."""
        name, server = f"study_{secrets.token_hex(6)}", f"postgresql://lab@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        yield f"{server}/{name}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
            db.execute(f"DROP DATABASE {name} WITH (FORCE)")


if __name__ == "__main__":
    if not program("initdb") and shutil.which("apt-get") and os.geteuid() == 0:
        script = "apt-get update -qq && apt-get install -y -qq postgresql"
        subprocess.run(["sh", "-c", script], env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})
    if not program("initdb"):
        sys.exit(MISSING)
