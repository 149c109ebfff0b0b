"""Serving with several worker processes, which share one socket and one PostgreSQL database.

`supervise_workers` runs in the parent. Each worker runs this file as a program.
"""

import logging
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

from duckrabbit.collect.db.database import database_location, open_database
from duckrabbit.collect.db.design_lock import require_same_design
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.server.app import create_app
from duckrabbit.collect.server.dedicated_process import dedicated_process
from duckrabbit.collect.server.http_server import answer_requests
from duckrabbit.core.arguments import as_flags
from duckrabbit.core.errors import UserError
from duckrabbit.design.study import open_study

_CHECK_EVERY_S = 0.5
# A worker's exit status after a `UserError`. Starting it again would only repeat the error.
_CANNOT_START = 2


def supervise_workers(
    folder: Path, count: int, listener: socket.socket, stop: threading.Event
) -> None:
    """Run `count` workers for the study in `folder` until `stop` is set. Replace any that die."""

    def start() -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", __name__, str(folder), str(listener.fileno())]
        # In a process group of its own, a worker does not get the terminal's Ctrl-C.
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], process_group=0
        )

    workers = [start() for _ in range(count)]
    try:
        while not stop.wait(_CHECK_EVERY_S):
            if all(worker.poll() == _CANNOT_START for worker in workers):
                raise UserError(
                    "No worker could start, for the reason above. Mend that and serve again."
                )
            for index, worker in enumerate(workers):
                if worker.poll() not in (None, _CANNOT_START):
                    logging.getLogger(__name__).warning("A worker ended. Starting another.")
                    worker.communicate()
                    workers[index] = start()
    finally:
        for worker in workers:
            worker.communicate()  # closes its input, which tells it to stop, and waits for it


def _run_worker(folder: str, socket_descriptor: str) -> None:
    stop = threading.Event()
    threading.Thread(target=_stop_when_input_closes, args=[stop], daemon=True).start()
    study = open_study(folder)
    with open_database(database_location(study.folder, study.file.hosting.database)) as engine:
        # The study's file may have been edited since the parent read it.
        with transaction(engine, Access.READ) as db:
            require_same_design(db, study)
        listener = socket.socket(fileno=int(socket_descriptor))
        answer_requests(create_app(study, engine), listener, stop)


def _stop_when_input_closes(stop: threading.Event) -> None:
    """Stop when standard input closes: the parent has closed it, or has been killed."""
    os.read(sys.stdin.fileno(), 1)
    stop.set()


if __name__ == "__main__":
    try:
        with dedicated_process():
            _run_worker(*sys.argv[1:])
    except UserError as error:
        print(f"A worker cannot start: {as_flags(str(error))}", file=sys.stderr)
        sys.exit(_CANNOT_START)
