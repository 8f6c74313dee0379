"""Values as they travel: JSON, and NumPy's formats with no copy of an array's data."""

import base64
import http.client
import io
import json
import math
import re
import zipfile
from collections.abc import Hashable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ._errors import Error

Chunk = bytes | memoryview
Arrays = Mapping[str, NDArray[Any]]

_PIECE = 1 << 19
_PACKED = ("rewards", "probabilities")
_READABLE = 64  # entries: a table this small stays as numbers, which the job's record can show
_NPY_LEAD = 10  # bytes, of which the last two are the header's length
_NPY_HEADER = re.compile(rb"'descr': '([<>][fiU]\d+)'.*'shape': \(([\d, ]*)\)")


def _plain(value: Any) -> Any:
    """Converts what the json module does not know. A pandas object keeps its labels."""
    if hasattr(value, "to_dict"):
        return keyed(value.to_dict("index") if value.ndim == 2 else value.to_dict())
    if hasattr(value, "toarray"):
        return value.toarray()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"cannot send a {type(value).__name__}")


def label(value: Any) -> Any:
    """Returns a state or action as the server knows it. A tuple, a fraction or an object such as a UUID is its text."""
    if type(value) in (str, int):
        return value
    if isinstance(value, tuple):
        return str(_native(value))
    if isinstance(value, float | np.floating | Decimal) and math.isfinite(value):
        return int(value) if value == int(value) else str(value)
    if isinstance(value := _native(value), str | int | float | bytes | range | None):
        return int(value) if isinstance(value, bool) else value
    return str(value) if isinstance(value, Hashable) else value


def is_cell(value: Any) -> bool:
    """Reports whether a tuple is a name, in a place that also takes probabilities."""
    return isinstance(value, tuple) and all(isinstance(part, int | str | tuple) for part in _native(value))


def _native(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_native, value))
    return value.item() if isinstance(value, np.generic) else value


def keyed(value: Any) -> Any:
    """Makes the keys of nested mappings fit for JSON."""
    return {label(k): keyed(v) for k, v in value.items()} if isinstance(value, Mapping) else value


_encode = json.JSONEncoder(default=_plain, separators=(",", ":"), check_circular=False).encode


def to_json(value: Any) -> str:
    return _encode(keyed(value))


def job_to_json(job: Mapping[str, Any]) -> str:
    """Like to_json, but a large table among a job's fields, or its policy's, travels as its bytes."""

    def field(name: str, value: Any) -> str:
        if name in _PACKED and isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.size > _READABLE:
            return _packed(value)
        return job_to_json(value) if name == "policy" and isinstance(value, Mapping) else to_json(value)

    return "{" + ",".join([f"{_encode(name)}:{field(name, value)}" for name, value in job.items()]) + "}"


def _packed(array: NDArray[Any]) -> str:
    """Returns an .npy as a JSON list of its pieces in base64."""
    array, header = np.ascontiguousarray(array), io.BytesIO()
    npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
    data = array.reshape(-1).view(np.uint8).data
    pieces: list[Chunk] = [header.getvalue(), *(data[start : start + _PIECE] for start in range(0, len(data), _PIECE))]
    return '["' + '","'.join([base64.b64encode(piece).decode() for piece in pieces]) + '"]'


def number(value: Any) -> Any:
    """Turns the strings that stand for infinities back into floats."""
    return math.inf if value == "Infinity" else -math.inf if value == "-Infinity" else value


class _Collector(io.RawIOBase):
    """A file that keeps what is written to it, by reference."""

    def __init__(self) -> None:
        self._chunks: list[Chunk] = []

    def write(self, data: Any) -> int:
        self._chunks.append(data)
        return len(data)

    def take(self) -> list[Chunk]:
        """Returns what was written since the last call: headers joined into one piece, and then the last write."""
        *headers, last = self._chunks
        self._chunks = []
        return [b"".join(headers), last] if headers else [last]


def to_npz(arrays: Arrays) -> Iterator[Chunk]:
    """Yields an .npz in pieces, of which the long ones are views of the arrays.

    A piece's checksum is taken just before it is yielded, so that work overlaps with the server's reading.
    """
    out = _Collector()
    with zipfile.ZipFile(out, "w") as archive:
        for name, array in arrays.items():
            header = npy.header_data_from_array_1_0(array)
            data = array.ravel("F" if header["fortran_order"] else "C").view(np.uint8).data
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, header)
                for start in range(0, len(data), _PIECE):
                    member.write(data[start : start + _PIECE])
                    yield from out.take()
    yield from out.take()


def to_lent(arrays: Arrays) -> tuple[bytes, list[NDArray[Any]]]:
    """Returns a list of where the arrays lie in memory, and what must stay there until that list has been answered."""
    lines, kept = [], []
    for name, given in arrays.items():
        array = given if given.flags.forc else given.copy()
        header = f"'descr': '{array.dtype.str}', 'fortran_order': {array.flags.fnc}, 'shape': {array.shape}"
        lines.append(f"{array.__array_interface__['data'][0]}\t{json.dumps(name)}\t{header}\n")
        kept.append(array)
    return b"\x93LENT\n" + "".join(lines).encode(), kept


def from_npy(response: http.client.HTTPResponse) -> NDArray[Any]:
    """Reads an .npy straight into its array."""
    header = response.read(int.from_bytes(response.read(_NPY_LEAD)[-2:], "little"))
    if not (found := _NPY_HEADER.search(header)):  # NumPy's own reader takes as long as a small solve
        raise Error("the answer is not a table")
    array = np.empty([int(n) for n in found[2].split(b",") if n.strip()], found[1].decode())
    rest = array.reshape(-1).view(np.uint8).data
    while rest:
        if not (n := response.readinto(rest)):
            raise Error("the connection closed before the whole table had come")
        rest = rest[n:]
    response.read()
    return array
