"""The processes that answer requests. Run as a module, this is one worker of several."""

import gc
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

import sqlalchemy as sql
import uvicorn

from duckrabbit.collect.db.database import opened, place_of
from duckrabbit.collect.db.design_lock import require_same_design
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.server.app import create_app
from duckrabbit.core.errors import UserError
from duckrabbit.design.study import Study, open_study

_CHECK_EVERY_S, _REFUSED = 0.5, 2


def run_here(study: Study, engine: sql.Engine, listener: socket.socket) -> None:
    """Answer requests in this process until a signal comes."""
    _allow_many_connections()
    config = uvicorn.Config(
        create_app(study, engine),
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        # Longer than a proxy keeps an idle connection, so that it never uses one that is closing.
        timeout_keep_alive=130,
        timeout_graceful_shutdown=5,
    )
    # A full collection walks every module's and connection's objects, and holds up all answers.
    gc.freeze()
    thresholds = gc.get_threshold()
    gc.set_threshold(20_000, 10, 100)
    try:
        uvicorn.Server(config).run([listener])
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)


def run_several(study: Study, listener: socket.socket, count: int) -> None:
    """Keep `count` workers alive on one socket until a signal comes."""
    if os.name != "posix":
        raise UserError("Several workers need Linux or macOS. Leave --workers out.")

    def start() -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", __name__, str(study.folder), str(listener.fileno())]
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], process_group=0
        )

    workers = [start() for _ in range(count)]
    try:
        while not all(worker.poll() == _REFUSED for worker in workers):
            time.sleep(_CHECK_EVERY_S)
            for place, worker in enumerate(workers):
                if worker.poll() not in (None, _REFUSED):
                    logging.getLogger(__name__).warning("A worker ended. Starting another.")
                    worker.communicate()
                    workers[place] = start()
        raise UserError("No worker could start, for the reason above. Mend that and serve again.")
    finally:
        for worker in workers:
            worker.communicate()


def _allow_many_connections() -> None:
    """A process may open 1,024 files by default, or 256 on macOS, and a browser takes up to six."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (65_536, hard, 10_240):
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
                return


def _end_with_parent() -> None:
    """The parent closes this pipe to stop its worker, and so does the parent's death."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _work(folder: str, descriptor: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    study = open_study(folder)
    with opened(place_of(study.folder, study.file.hosting.database)) as engine:
        # The file may have been edited since the parent read it.
        with transaction(engine, Access.READ) as db:
            require_same_design(db, study)
        run_here(study, engine, socket.socket(fileno=int(descriptor)))


if __name__ == "__main__":
    try:
        with suppress(KeyboardInterrupt):
            _work(*sys.argv[1:])
    except UserError as error:
        print(f"A worker cannot start: {error}", file=sys.stderr)
        sys.exit(_REFUSED)
