"""Models and jobs as files."""

import http.client
import os
import shutil
import uuid
from pathlib import Path

from ._http import Request, Transport

FilePath = str | os.PathLike[str]

_SIGNATURE = b"\x89inferplan"


def is_saved(source: object) -> bool:
    """Reports whether source names a file that `save` wrote."""
    if not isinstance(source, str | os.PathLike) or not (file := Path(source).expanduser()).is_file():
        return False
    with file.open("rb") as saved:
        return saved.read(len(_SIGNATURE)) == _SIGNATURE or file.name.endswith(".inferplan.gz")


def save(transport: Transport, resource: str, file: FilePath) -> None:
    """Puts the new file in place only once it is whole, since a service may be reading the old one."""
    target = Path(file).expanduser()
    draft = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with draft.open("xb") as out:

            def copy(response: http.client.HTTPResponse) -> None:
                shutil.copyfileobj(response, out, 1 << 20)
                if response.length:  # reading in pieces does not notice an early end
                    raise http.client.IncompleteRead(b"", response.length)

            transport.send(Request("GET", f"{resource}/file"), copy)
            out.flush()
            os.fsync(out.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
