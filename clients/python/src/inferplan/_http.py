"""HTTP over kept connections, with retries where they are safe."""

import contextlib
import http.client
import json
import os
import random
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from ._errors import Error, Refused
from ._wire import Arrays, Chunk, to_json, to_npz

T = TypeVar("T")

_BUSY = (429, 503)
_BLOCK = 1 << 20
_PLAIN = re.compile(r"[\w-]*", re.ASCII).fullmatch  # which is quicker to see than to quote


@dataclass
class Request:
    """A request that can be sent more than once."""

    method: str
    path: str
    body: bytes | Path | Arrays | None = None
    query: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    retried: bool = True  # while the server is busy


def default_url() -> str:
    """INFERPLAN_URL is an older name, which programs still set."""
    return os.environ.get("INFERPLAN_URL") or os.environ.get("INFERPLAN_SERVER") or "http://127.0.0.1:8080"


def path(*parts: str) -> str:
    return "/v1/" + "/".join([part if _PLAIN(part) else quote(part, safe="") for part in parts])


def post(to: str, value: Any) -> Request:
    return Request("POST", to, to_json(value).encode(), headers={"Content-Type": "application/json"})


def _framed(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Adds the framing of a chunked body, which http.client would do by copying each chunk."""
    end = b""
    for chunk in filter(len, chunks):
        yield b"%s%x\r\n" % (end, len(chunk))
        yield chunk
        end = b"\r\n"
    yield end + b"0\r\n\r\n"


def _read_json(response: http.client.HTTPResponse) -> Any:
    return json.loads(response.read().decode(errors="replace") or "null")


def _refusal(response: http.client.HTTPResponse) -> Refused:
    text = response.read().decode(errors="replace")
    try:
        problem = json.loads(text)
        return Refused(problem["detail"], response.status, problem.get("code"))
    except (ValueError, KeyError, TypeError):  # a proxy's own page
        return Refused(f"{response.status} {response.reason}: {text[:200]}", response.status)


class Transport:
    """The connections to one server. Any number of threads may share it."""

    def __init__(self, url: str, token: str | None, timeout: float | None, patience: float) -> None:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"{url!r} is not an http or https address")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._timeout = timeout
        self._patience = patience
        self._idle: list[http.client.HTTPConnection] = []
        self._process = os.getpid()
        self._lock = threading.Lock()

    def __del__(self) -> None:
        if hasattr(self, "_lock"):
            self.close()

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Leaves out the token, since a pickle may be saved or shared."""
        return _connect_again, (self.url, self._timeout, self._patience)

    def reduce(self, kind: str, its_id: str, axes: Mapping[str, Any]) -> tuple[Any, ...] | None:
        """Returns how to pickle one of the "models" or "jobs", or None where its id will do."""
        return None

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def hold(self, resource: str) -> object:
        """Returns what keeps the model or job at a path from being freed. A server keeps each until it is deleted."""
        return None

    def keep_cancelled(self, job: Mapping[str, Any]) -> str:
        """Keeps a job that an interrupt has cancelled, and returns the call that finds it."""
        return f"client.job({job['id']!r})"

    def json(self, request: Request) -> Any:
        return self.send(request, _read_json)

    def send(self, request: Request, read: Callable[[http.client.HTTPResponse], T]) -> T:
        """Returns what read makes of the answer. A busy server is asked again when it says to."""
        deadline = time.monotonic() + (self._patience if request.retried else 0)
        while True:
            with self._exchange(request) as response:
                if response.status < 300:
                    if notice := response.getheader("Inferplan-Notice"):
                        warnings.warn(notice, stacklevel=4)
                    return read(response)
                refusal = _refusal(response)
            after = response.getheader("Retry-After", "")
            if response.status not in _BUSY or not after.isdigit() or time.monotonic() + int(after) >= deadline:
                raise refusal
            time.sleep(int(after) + random.uniform(0.01, 0.1))  # so that waiting clients do not return together

    @contextlib.contextmanager
    def _exchange(self, request: Request) -> Iterator[http.client.HTTPResponse]:
        """Yields a response to read to its end. Its connection is kept unless that goes wrong."""
        connection = self._take()
        try:
            reused = connection.sock is not None
            try:
                response = self._ask(connection, request)
            except ConnectionError:
                if not reused:
                    raise
                connection.close()  # the server had closed it while it was idle
                response = self._ask(connection, request)
            yield response
        except BaseException as fault:
            connection.close()
            if isinstance(fault, OSError | http.client.HTTPException | json.JSONDecodeError):
                raise self._no_answer(fault) from fault
            raise
        with self._lock:
            self._idle.append(connection)

    def _no_answer(self, fault: Exception) -> Error:
        return Error(f"no answer from an inferplan server at {self.url}: {fault}")

    def _take(self) -> http.client.HTTPConnection:
        if self._process != os.getpid():  # a forked process must not share its parent's sockets
            self._process, self._idle, self._lock = os.getpid(), [], threading.Lock()
        with self._lock:
            if self._idle:
                return self._idle.pop()
        return self._connection()

    def _connection(self) -> http.client.HTTPConnection:
        parts = urlsplit(self.url)
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        return kind(parts.netloc, timeout=self._timeout, blocksize=_BLOCK)

    def _ask(self, connection: http.client.HTTPConnection, request: Request) -> http.client.HTTPResponse:
        target = urlsplit(self.url).path + request.path
        if query := {name: value for name, value in request.query.items() if value is not None}:
            target += "?" + urlencode(query, doseq=True)
        headers = {**self._headers, **request.headers}
        if connection.sock is None:
            connection.connect()
        with contextlib.ExitStack() as stack:
            body: Any = request.body
            if isinstance(body, Path):
                headers["Content-Length"] = str(body.stat().st_size)
                body = stack.enter_context(body.open("rb"))
            elif isinstance(body, Mapping):
                headers |= {"Content-Type": "application/zip", "Transfer-Encoding": "chunked"}
                body = _framed(to_npz(body))
            # A server may refuse a long body and hang up before its end. Its answer is still there to read.
            with contextlib.suppress(ConnectionError):
                connection.request(request.method, target, body, headers)
        return connection.getresponse()


def _connect_again(url: str, timeout: float | None, patience: float) -> Transport:
    """Sends the environment's token only to the environment's server, since the pickle chose this one."""
    transport = Transport(url, None, timeout, patience)
    usual = Transport(default_url(), os.environ.get("INFERPLAN_TOKEN"), timeout, patience)
    return usual if usual.url == transport.url else transport
