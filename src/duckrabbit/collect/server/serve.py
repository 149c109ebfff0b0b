"""Serving one study until it is stopped."""

import errno
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from duckrabbit.collect.db.database import prepared
from duckrabbit.collect.db.design_lock import adopt_design
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.db.keys import Keys
from duckrabbit.collect.recruiters import recruiter_for
from duckrabbit.collect.server.enrolment import excuse_downtime
from duckrabbit.collect.server.workers import run_here, run_several
from duckrabbit.core.errors import UserError, require_positive
from duckrabbit.design.study import open_study


@dataclass(frozen=True)
class Addresses:
    """Where the server listens, and the links for recruiting, previewing and watching."""

    local: str
    entry: str
    preview: str
    monitor: str

    def __str__(self) -> str:
        return "\n".join(f"{name}: {address}" for name, address in vars(self).items())


def serve(
    study: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    discard_rehearsals: bool = False,
    on_ready: Callable[[Addresses], None] = print,
) -> None:
    """Serve a study until Ctrl-C. Port 0 takes any free one; several `workers` need PostgreSQL.

    `discard_rehearsals` first deletes the previews and the simulated observers' answers.
    """
    require_positive("workers", workers)
    checked = open_study(study)
    file = checked.file
    recruiter = recruiter_for(file)
    recruiter.require_ready()
    if workers > 1 and file.hosting.database is None:
        raise UserError(
            "SQLite has one writer at a time, so more workers would only wait for each other. "
            "Leave --workers out, or set hosting.database to a PostgreSQL URL."
        )
    with _listen(host, port) as listener, prepared(checked.folder, file.hosting.database) as engine:
        with transaction(engine, Access.ALONE) as db:
            adopt_design(db, checked, discard_rehearsals=discard_rehearsals)
            excuse_downtime(db, checked)
            keys = Keys.of(db)
        local = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        public = file.hosting.public_url or local
        addresses = Addresses(
            local,
            entry=public + recruiter.entry_query(),
            preview=f"{public}?preview={keys.preview}",
            monitor=f"{public}monitor?token={quote(keys.monitor, safe='')}",
        )
        # Having finished its requests, uvicorn raises the signal that stopped it once more.
        with suppress(KeyboardInterrupt), _terminate_as_interrupt():
            on_ready(addresses)
            if workers == 1:
                run_here(checked, engine, listener)
            else:
                run_several(checked, listener, workers)


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UserError(f"There is no port {port}. Choose one from 1024 to 65535.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is already in use. Stop the program that has it, "
                "or choose another with --port."
            ) from None
        raise UserError(
            f"Cannot listen on {host}, port {port} ({error.strerror}). "
            "Give an address of this computer as --host, and a --port above 1023."
        ) from None
    # Connections inherit this. Without it, each small reply waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """Let SIGTERM end the server as Ctrl-C does, with the closing message."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
