"""Runs the feedd binary that TEST_FEEDD names."""

import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


class Served:
    """A server of the tables given as name=folder."""

    def __init__(self, data: Path, *, nats: bool = False, config: Path | None = None, **tables: Path) -> None:
        self.address, self.nats, self._http = free_address(), free_address(), free_address()
        self._command = [os.environ["TEST_FEEDD"], "serve", "--data-dir", str(data)]
        self._command += ["--nats-addr", self.nats] if nats else ["--no-nats"]
        self._command += ["--config", str(config)] if config else []
        self._command += ["--grpc-addr", self.address, "--http-addr", self._http, *(f"{name}={path}" for name, path in tables.items())]

    def __enter__(self) -> "Served":  # noqa: PYI034 (Self needs Python 3.11)
        self._process = subprocess.Popen(self._command)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while self._process.poll() is None:
            try:
                direct.open(f"http://{self._http}/readyz").close()
                return self
            except OSError:
                time.sleep(0.02)
        raise RuntimeError("feedd did not start")

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def restart(self) -> None:
        self.__exit__()
        self.__enter__()
