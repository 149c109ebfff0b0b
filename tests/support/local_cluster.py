"""A real Dask scheduler and single-thread workers, each a process of its own on loopback."""

import json
import subprocess
import sys
import time

DASK = [sys.executable, "-m", "dask"]
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class LocalCluster:
    def __init__(self, folder):
        self.folder, self.file, self.workers = folder, folder / "scheduler.json", []
        self.log = (folder / "dask.log").open("w")
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", self.file)
        self.address = None

    def __enter__(self):
        try:
            wait_until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        except BaseException:
            self.__exit__()
            raise
        self.address = json.loads(self.file.read_text())["address"]
        return self

    def __exit__(self, *_):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()
        self.log.close()

    def add_workers(self, count):
        """With no nanny, a worker that is killed stays dead."""
        options = ("--nthreads", "1", "--no-nanny", "--local-directory", self.folder)
        self.workers += [self._start("worker", self.address, *options) for _ in range(count)]
        log = self.folder / "dask.log"
        wait_until(lambda: log.read_text().count("Registered to") == len(self.workers))

    def _start(self, *arguments):
        command = [*DASK, *map(str, arguments), *_LOOPBACK]
        return subprocess.Popen(command, cwd=self.folder, stdout=self.log, stderr=self.log)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
