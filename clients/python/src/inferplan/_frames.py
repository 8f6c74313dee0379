"""Turns a DataFrame into plain arrays. The server knows the other names that a column may have."""

import re
import zlib
from collections.abc import Container, Hashable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._wire import label

_LABELS = ("state", "action", "next_state")
_OF_LOGS = ("state", "episode", "t", "reward", "cost", "count")
_FLAG_COLUMNS = dict.fromkeys(("done", "terminated"), "done") | dict.fromkeys(
    ("truncated", "truncations", "timeouts", "timelimittruncated"), "truncated"
)
_EPISODES = ("episodeid", "trajectory", "trajectoryid")  # other spellings
_IGNORED = ("index", "notes", "comments", "remarks", "description")  # as in a CSV
_FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), 1.0) | dict.fromkeys(("0", "false", "f", "no", "n", ""), 0.0)
_TIMES = ("datetime64", "datetime", "date", "period", "timedelta64")
_LONGEST_TEXT = 36  # enough for a date with its zone, or a UUID
_MAY_NAME_LABELS = re.compile(r"^.{1,3}$|state|action|next|prime|successor|target|dest")  # so they are never shortened
_MOST_STEPS = 1000  # a log's t is taken for the step only below this, so ranks start here


def is_frame(value: Any) -> bool:
    """Reports whether value is a table of pandas, or one that converts to it, such as Arrow's."""
    return hasattr(value, "columns") and (hasattr(value, "index") or hasattr(value, "to_pandas"))


def frame_columns(frame: Any, ours: Mapping[Any, str], is_log: bool = False, ignore: str = "") -> dict[str, Any]:
    """Returns the columns by our names, and the index if it holds some. ours renames the user's own headers."""
    if not hasattr(frame, "index"):
        frame = frame.to_pandas()
    absent = {str(header): name for header, name in ours.items() if is_log and name in _LABELS and header not in frame}
    parts = {part.strip(): name for header, name in absent.items() if "+" in header for part in header.split("+")}
    ours = {part: f"part.{part}" for part in parts} | dict(ours)
    loosely = {_squeezed(header): name for header, name in ours.items() if header not in frame}
    ignored = {*map(_squeezed, ignore.split("+"))} - {""}

    def name_of(header: Any) -> str:
        if own := ours.get(header) or loosely.get(_squeezed(header)):
            return own
        name = str(header).strip().lower().replace(" ", "_")
        if is_log and _squeezed(header) in ignored:
            return name + "_"  # so that nothing here takes it for a known column
        if not is_log:
            return {"probability": "prob", "terminated": "done"}.get(name, name)
        return f"other_{name}" if name in ours.values() else name

    index, names = frame.index, set(map(name_of, frame.columns))
    asked = ignored | set(map(_squeezed, ours))
    episodes = [column for header, column in frame.items() if name_of(header) == "episode"]
    may_order = is_log and "t" not in names and not _runs_forward(index, episodes)
    if may_order or "timeindex" in asked:
        timed = [index.get_level_values(k).inferred_type in _TIMES for k in range(index.nlevels)]
        called = ["time_index" if name is None and timed[k] else name for k, name in enumerate(index.names)]
        frame = frame.set_axis(index := index.set_names(called))
    levels = [level for level in index.names if level is not None and name_of(level) not in names]
    needed = {*_LABELS, "t"} & set(map(name_of, levels)) or asked & set(map(_squeezed, levels))
    numbers_rows = names >= set(_LABELS) or (index.nlevels == 1 and index.is_unique)
    if levels and (needed or not numbers_rows or (may_order and levels not in (["id"], ["row"]))):
        frame = frame.reset_index(levels)

    columns: dict[str, Any] = {}
    for header, column in frame.items():
        if (name := name_of(header)) in columns:
            raise ValueError(f"the column {name} is given twice, as {columns[name].name!r} and {header!r}")
        if name not in ours.values() and _squeezed(header) in ignored:  # the server looks only for its header
            columns[name] = type(column)(False, frame.index, name=header)
        elif name not in _IGNORED and not name.startswith("unnamed"):
            columns[name] = column
    if lost := [part for part, name in parts.items() if name not in columns and ours[part] not in columns]:
        raise ValueError(f"the table has no column {lost[0]!r}")
    return columns


def table_arrays(columns: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    return {name: _array(name, column) for name, column in columns.items()}


def needs_csv(columns: Mapping[str, Any]) -> bool:
    """Reports whether a log has labels that only the server's reading of text gives: of parts, or of odd episodes.

    Numbering the episodes here would not do, since their labels decide which are held out.
    """
    if any(name.startswith("part.") for name in columns):
        return True
    name = "episode" if "episode" in columns else next((name for name in columns if _squeezed(name) in _EPISODES), "")
    if not name or getattr(columns[name].dtype, "categories", columns[name]).dtype.kind not in "uf":
        return False
    ids = np.asarray(columns[name].dropna())
    return bool(np.abs(ids).max(initial=0).item() >= 2**63 or (ids.dtype.kind == "f" and (ids != np.trunc(ids)).any()))


def to_csv(columns: Mapping[str, Any]) -> bytes:
    """The rows are numbered, so that none can start like a comment."""
    import pandas as pd

    text: str = pd.DataFrame({column.name: column.array for column in columns.values()}).to_csv()
    return text.encode()


def _runs_forward(index: Any, episodes: list[Any]) -> bool:
    """Reports whether an index is of times that never fall within an episode, and so need not be sent as text."""
    if index.inferred_type not in _TIMES:
        return False
    if index.is_monotonic_increasing or not episodes:
        return bool(index.is_monotonic_increasing)
    times = index.to_series()
    return not (times < times.groupby(_factorized(episodes[0])[0]).shift()).any()


def _squeezed(header: Any) -> str:
    """Drops a header's case, spaces and punctuation, as the server does."""
    return re.sub(r"[^\w']|_", "", str(header).lower())


def listed_choices(frame: Any) -> dict[str, NDArray[Any]]:
    """Returns the observations for a model that lists its states."""
    columns = log_arrays(frame_columns(frame, {}, is_log=True), ())
    return {name: columns[name] for name in ("state", "action", "count", "t") if name in columns}


def factored_choices(frame: Any, variables: list[str], controls: list[str]) -> Mapping[str, Any]:
    """Returns the observations in a column for each variable. Where one is called count or t, ours is count_ or t_."""
    if not hasattr(frame, "index"):
        frame = frame.to_pandas()
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    if "state" in frame and not set(variables) <= set(frame):  # a log's labels, as a recording has them
        return listed_choices(frame)

    def values(name: str) -> list[Any]:
        if name not in frame:
            raise ValueError(f"observations: the column {name} is missing")
        if (missing := frame[name].isna().to_numpy(bool)).any():
            raise ValueError(f"observations: row {missing.argmax()} has no {name}")
        return list(frame[name].tolist())

    def rows(names: list[str]) -> list[Any]:
        return [dict(zip(names, row, strict=True)) for row in zip(*map(values, names), strict=True)]

    actions = rows(controls) if len(controls) > 1 else [*map(label, values(controls[0]))]
    choices = {"state": rows(variables), "action": actions}
    headers = {name: name + "_" * (name in variables + controls) for name in ("count", "t")}
    return choices | {name: values(header) for name, header in headers.items() if header in frame}


def log_arrays(columns: Mapping[str, Any], named: Container[str]) -> dict[str, NDArray[Any]]:
    """Converts a log, which may leave out an action or a next state, have dates for t, and have columns of any kind."""
    arrays = {}
    for name, column in columns.items():
        if name == "t":
            arrays[name] = _moments(column)
            continue
        if (flag := _FLAG_COLUMNS.get(_squeezed(name))) and (name == flag or flag not in named):
            arrays[name] = _flags(flag, column)
            continue
        if (name in ("reward", "cost") or name.startswith("features.")) and "action" in columns:
            column = column.mask(columns["action"].isna(), 0)
        present = column.notna().to_numpy(bool)
        if name in ("action", "next_state") and not present.all():
            values = _array(name, column[present])
            is_text = values.dtype.kind in "SU" or np.abs(values).max(initial=0) > 2**53
            values = values.astype(str if is_text else float)
            arrays[name] = np.full(len(column), "" if is_text else np.nan, values.dtype)
            arrays[name][present] = values
        elif name in named or name in (*_LABELS, *_OF_LOGS) or (present.all() and _may_be_read(column)):
            arrays[name] = _array(name, column)
        else:
            arrays[name] = _unread(column, whole=bool(_MAY_NAME_LABELS.search(name)))
    return arrays


def _holds_times(column: Any) -> bool:
    return column.dtype.kind in "mM" or hasattr(column.dtype, "freq")


def _may_be_read(column: Any) -> bool:
    """Reports whether the cells could be labels or numbers, under one of the server's other names for a column."""
    return column.dtype.kind != "c" and all(isinstance(cell, Hashable) for cell in column.iloc[:1])


def _factorized(column: Any) -> tuple[NDArray[Any], Any]:
    try:
        codes, distinct = column.factorize()
    except (TypeError, NotImplementedError):  # pandas and Arrow cannot hash a list
        codes, distinct = column.astype(object).map(str, na_action="ignore").factorize()
    return codes, distinct


def _unread(column: Any, *, whole: bool = True) -> NDArray[Any]:
    """Converts a column with dates, lists or gaps, in which the server looks for signs of the rows' order and ends."""
    if column.dtype.kind in "biuf":
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    codes, distinct = _factorized(column)
    distinct = distinct.total_seconds() if column.dtype.kind == "m" else distinct
    texts = (str(text).encode() for text in (distinct.astype(str) if _holds_times(column) else distinct).tolist())
    short = [x if whole or len(x) <= _LONGEST_TEXT else b"%.28s%08x" % (x, zlib.crc32(x)) for x in texts]
    return np.asarray(np.array([*short, b""])[codes])


def _moments(column: Any) -> NDArray[Any]:
    """Returns a log's t as numbers in the same order, of which no date can be taken for a step, or else as text."""
    if (missing := column.isna().to_numpy(bool)).any():
        raise ValueError(f"t: row {label(column.index[missing.argmax()])!r} has no value")
    if _holds_times(column):
        return np.asarray(column.rank(method="dense"), float) + _MOST_STEPS
    try:
        return np.asarray(column, float)
    except (TypeError, ValueError):
        try:
            return np.asarray(column, object).astype("datetime64[us]").astype(float) / 1e6
        except (TypeError, ValueError):  # the server knows more forms of date
            return _unread(column)


def _array(name: str, column: Any) -> NDArray[Any]:
    if name == "done":
        return _flags(name, column)
    missing = column.isna().to_numpy(bool)
    if name == "t":  # a missing step is every step
        values = np.full(len(column), np.nan)
        values[~missing] = np.asarray(column[~missing])
        return values
    if missing.any():
        raise ValueError(f"{name}: row {label(column.index[missing.argmax()])!r} has no value")
    if _holds_times(column):
        return _unread(column)
    values = np.asarray(column)
    if not values.dtype.hasobject and not (name in _LABELS and values.dtype.kind == "f" and (values % 1).any()):
        return values
    codes, distinct = _factorized(column.astype(np.float32) if values.dtype == np.float16 else column)
    convert = _number if name in ("prob", "reward", "cost", "count") or name.startswith("features.") else label
    cells = np.array([convert(value) for value in np.asarray(distinct, values.dtype)])
    return np.asarray((cells.astype(str) if cells.dtype.hasobject else cells)[codes])  # an integer may exceed 64 bits


def _flags(name: str, column: Any) -> NDArray[Any]:
    """A missing flag is false. Numbers stay so, for the server to refuse any but 0 and 1."""
    if column.dtype == bool:
        return np.asarray(column)
    if column.dtype.kind in "biuf":
        return np.where(column.isna(), 0.0, _unread(column))
    codes, distinct = _factorized(column)
    try:
        return np.asarray(np.array([*map(_flag, distinct), 0.0])[codes])
    except (TypeError, ValueError):
        if name == "done":
            raise
        return _unread(column)  # a column such as timeouts may mean something else


def _flag(value: Any) -> float:
    if not isinstance(value, str):
        return float(value)
    if (word := value.strip().lower()) not in _FLAGS:
        raise ValueError(f"done: expected true or false, found {value!r}")
    return _FLAGS[word]


def _number(value: Any) -> float:
    return float(Fraction(value) if isinstance(value, str) and "/" in value else value)
