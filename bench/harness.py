"""Builds and starts the server, calls it, and times calls."""

import contextlib
import http.client
import io
import json
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from models import Array

ROOT = Path(__file__).resolve().parent.parent
T = TypeVar("T")


def timed(call: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    answer = call()
    return time.perf_counter() - start, answer


def median_seconds(call: Callable[[], object], repeats: int) -> float:
    return statistics.median(timed(call)[0] for _ in range(repeats))


def build(command: str, folder: Path) -> Path:
    as_shipped = os.environ | {"CGO_ENABLED": "0"}
    subprocess.run(["go", "build", "-o", folder / command, f"./cmd/{command}"], cwd=ROOT, env=as_shipped, check=True)
    return folder / command


class Server:
    """A running server. Each call makes a new connection, as a script's would."""

    def __init__(self, port: int, pid: int) -> None:
        self.port, self.pid, self.url = port, pid, f"http://127.0.0.1:{port}"

    def raw(self, method: str, path: str, body: Any = None) -> bytes:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, blocksize=1 << 20)) as connection:
            headers = {}
            if isinstance(body, Path):
                headers, body = {"Content-Length": str(body.stat().st_size)}, body.open("rb")
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            response = connection.getresponse()
            data = response.read()
        if response.status >= 400:
            raise RuntimeError(f"{method} {path}: {response.status} {data[:300]!r}")
        return data

    def upload(self, body: bytes | Path) -> dict[str, Any]:
        return dict(json.loads(self.raw("POST", "/v1/models", body)))

    def job(self, request: dict[str, Any]) -> dict[str, Any]:
        job = dict(json.loads(self.raw("POST", "/v1/jobs?wait=10m", request)))
        if job["status"] != "succeeded":
            raise RuntimeError(f"the job is {job['status']}: {job['error']}")
        return job

    def values(self, job: dict[str, Any]) -> Array:
        step = "" if job["result"]["horizon"] == "infinite" else "&t=0"
        return np.asarray(np.load(io.BytesIO(self.raw("GET", f"/v1/jobs/{job['id']}/tables/v?format=npy{step}"))))

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])


@contextlib.contextmanager
def running(binary: Path, data: Path | None) -> Iterator[Server]:
    """Yields a server with default settings, so with durability on, unless it is given no folder."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [str(binary), "--listen", f"127.0.0.1:{port}", "--log-level", "error"]
    command += ["--data-dir", str(data)] if data else ["--ephemeral"]
    with subprocess.Popen(command) as process:
        try:
            server = Server(port, process.pid)
            while process.poll() is None:
                with contextlib.suppress(OSError, RuntimeError):
                    server.raw("GET", "/readyz")
                    break
                time.sleep(0.002)
            yield server
        finally:
            process.terminate()


def row(*cells: object) -> None:
    print("| " + " | ".join(f"{c:,.1f}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")
