"""Turns a DataFrame into plain arrays. The server knows the other names that a column may have."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._wire import label

_LABELS = ("state", "action", "next_state")
_OF_LOGS = ("state", "episode", "t", "reward", "cost", "done", "count")
_IGNORED = ("index", "notes", "comments", "remarks", "description")  # as in a CSV
_FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), 1.0) | dict.fromkeys(("0", "false", "f", "no", "n", ""), 0.0)
_LONGEST_DATE = len("2026-01-31 09:30:00.123456789+01:00")
_MOST_STEPS = 1000  # a log's t is taken for the step only below this, so ranks start here


def is_frame(value: Any) -> bool:
    """Reports whether value is a table of pandas, or one that converts to it, such as Arrow's."""
    return hasattr(value, "columns") and (hasattr(value, "index") or hasattr(value, "to_pandas"))


def frame_columns(frame: Any, ours: Mapping[Any, str], is_log: bool = False) -> dict[str, NDArray[Any]]:
    """Returns the columns, and the index if it holds some. ours renames the user's own headers."""

    def name_of(header: Any) -> str:
        name = ours.get(header) or str(header).strip().lower().replace(" ", "_")
        return {"probability": "prob", "terminated": "done"}.get(name, name)

    if not hasattr(frame, "index"):
        frame = frame.to_pandas()
    index, names = frame.index, set(map(name_of, frame.columns))
    levels = [level for level in index.names if level is not None and name_of(level) not in names]
    numbers_rows = names >= set(_LABELS) or (index.nlevels == 1 and index.is_unique)
    if levels and (not numbers_rows or {*_LABELS, "t", *ours.values()} & set(map(name_of, levels))):
        frame = frame.reset_index(levels)

    columns = {}
    for header, column in frame.items():
        if (name := name_of(header)) in columns:
            raise ValueError(f"the column {name} is given twice")
        if name not in _IGNORED and not name.startswith("unnamed"):
            columns[name] = column
    if is_log:
        return _log_arrays(columns, {name for name in columns if name in ours.values()})
    return {name: _array(name, column) for name, column in columns.items()}


def listed_choices(frame: Any) -> dict[str, NDArray[Any]]:
    """Returns the observations for a model that lists its states."""
    columns = frame_columns(frame, {}, is_log=True)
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


def _log_arrays(columns: dict[str, Any], named: set[str]) -> dict[str, NDArray[Any]]:
    """Converts a log, which may leave out an action or a next state, have dates for t, and have columns of any kind."""
    arrays = {}
    for name, column in columns.items():
        if name == "t":
            arrays[name] = _moments(column)
            continue
        if (name in ("reward", "cost") or name.startswith("features.")) and "action" in columns:
            column = column.mask(columns["action"].isna(), 0)
        present = column.notna().to_numpy(bool)
        if name in ("action", "next_state") and not present.all():
            values = _array(name, column[present])
            is_text = values.dtype.kind == "U" or np.abs(values).max(initial=0) > 2**53
            values = values.astype(str if is_text else float)
            arrays[name] = np.full(len(column), "" if is_text else np.nan, values.dtype)
            arrays[name][present] = values
        elif name in named or (present.all() and column.dtype.kind not in "mM") or name in _OF_LOGS:
            arrays[name] = _array(name, column)
        else:
            arrays[name] = _unread(column)
    return arrays


def _unread(column: Any) -> NDArray[Any]:
    """Converts a column with dates or gaps, in which the server looks only for signs of the rows' order and ends."""
    if column.dtype.kind in "biuf":
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    codes, distinct = column.map(str, na_action="ignore").factorize() if column.dtype == object else column.factorize()
    texts = distinct.total_seconds() if column.dtype.kind == "m" else distinct
    return np.asarray(np.array([*(text.encode()[:_LONGEST_DATE] for text in texts.astype(str)), b""])[codes])


def _moments(column: Any) -> NDArray[Any]:
    """Returns a log's t as numbers in the same order, of which no date can be taken for a step."""
    if (missing := column.isna().to_numpy(bool)).any():
        raise ValueError(f"t: row {label(column.index[missing.argmax()])!r} has no value")
    if column.dtype.kind in "mM":
        return np.asarray(column.rank(method="dense"), float) + _MOST_STEPS
    try:
        return np.asarray(column, float)
    except (TypeError, ValueError):
        try:
            return np.asarray(column, object).astype("datetime64[us]").astype(float) / 1e6
        except ValueError as error:
            raise ValueError(f"t: expected numbers, or dates such as 2026-01-31 09:30:00: {error}") from None


def _array(name: str, column: Any) -> NDArray[Any]:
    missing = column.isna().to_numpy(bool)
    if name in ("t", "done"):  # a missing step is every step, and a missing flag is false
        values = np.full(len(column), np.nan if name == "t" else 0.0)
        given = column[~missing]
        values[~missing] = np.asarray(given.map(_flag) if name == "done" and given.dtype.kind == "O" else given)
        return values
    if missing.any():
        raise ValueError(f"{name}: row {label(column.index[missing.argmax()])!r} has no value")
    values = np.asarray(column)
    if not values.dtype.hasobject and not (name in _LABELS and values.dtype.kind == "f" and (values % 1).any()):
        return values
    codes, distinct = (column.astype(np.float32) if values.dtype == np.float16 else column).factorize()
    convert = _number if name in ("prob", "reward", "cost") or name.startswith("features.") else label
    return np.asarray(np.array([convert(value) for value in np.asarray(distinct, values.dtype)])[codes])


def _flag(value: Any) -> float:
    if not isinstance(value, str):
        return float(value)
    if (word := value.strip().lower()) not in _FLAGS:
        raise ValueError(f"done: expected true or false, found {value!r}")
    return _FLAGS[word]


def _number(value: Any) -> float:
    return float(Fraction(value) if isinstance(value, str) and "/" in value else value)
