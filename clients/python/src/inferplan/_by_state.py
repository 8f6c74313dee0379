"""Shows tables that have a factored model's variables as their axes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._functions import Axes

if TYPE_CHECKING:
    import pandas as pd


def decode_actions(table: NDArray[Any], controls: Axes) -> dict[str, NDArray[Any]]:
    """Returns each action variable's values in an action table. Where there is no action, it has NaN or None."""
    first, *others = controls.values()
    if not others and table.dtype != np.int32:  # the values themselves, of which whole ones may travel as floats
        kind = table.dtype.kind
        none = np.isnan(table) if kind == "f" else table == ("" if kind == "U" else np.iinfo(np.int64).min)
        columns = [table if kind == "U" else np.where(none, 0, table).astype(first.dtype, copy=False)]
    else:
        none = table < 0
        positions = np.unravel_index(np.maximum(table, 0), [len(values) for values in (first, *others)])
        columns = [values[at] for values, at in zip(controls.values(), positions, strict=True)]
    if none.any():
        columns = [np.where(none, np.array(np.nan if c.dtype.kind in "if" else None), c) for c in columns]
    return dict(zip(controls, columns, strict=True))


def joint(axes: Axes) -> list[Any]:
    """Returns the one axis's values, or else each joint value as a dict, in the order of a flattened table."""
    lists = [values.tolist() for values in axes.values()]
    return lists[0] if len(lists) == 1 else [dict(zip(axes, row, strict=True)) for row in itertools.product(*lists)]


def frame(axes: Axes, tables: Mapping[str, NDArray[Any]]) -> pd.DataFrame:
    """Returns a row for each joint value of the axes, with a column for each axis and each table."""
    import pandas as pd

    grids = np.meshgrid(*axes.values(), indexing="ij")
    columns = {name: grid.ravel() for name, grid in zip(axes, grids, strict=True)}
    for name, table in tables.items():
        columns[name + "_" * (name in axes)] = table.ravel()
    return pd.DataFrame(columns)


def plot(axes: Axes, tables: Mapping[str, NDArray[Any]], shown: Sequence[str], fixed: Mapping[str, Any]) -> Any:
    """Draws each table over one or two axes, with the others at the fixed values or else at their first."""
    import matplotlib.pyplot as plt

    if unknown := {*shown, *fixed} - axes.keys():
        raise ValueError(f"{unknown.pop()!r} is not one of {', '.join(axes)}")
    shown = shown or [name for name in axes if name not in fixed][:2]
    if len(set(shown) - fixed.keys()) != len(shown) or len(shown) not in (1, 2):
        raise ValueError("name one or two variables to plot over, and fix only others")
    held = {name: _position(name, axes[name], fixed.get(name, axes[name][0])) for name in axes if name not in shown}
    order = [[name for name in axes if name in shown].index(name) for name in shown]

    figure, panels = plt.subplots(1, len(tables), figsize=(4.8 * len(tables), 3.8), layout="constrained")
    for panel, (title, table) in zip(panels, tables.items(), strict=True):
        part = table[tuple(held.get(name, slice(None)) for name in axes)].transpose(order)
        _draw(figure, panel, {name: axes[name] for name in shown}, part)
        panel.set_title(title, parse_math=False)
    figure.suptitle(", ".join(f"{name} = {_text(axes[name][at])}" for name, at in held.items()), parse_math=False)
    if "inline" in plt.get_backend():  # a notebook shows what is returned, and would show it twice
        plt.close(figure)
    return figure


def _position(name: str, values: NDArray[Any], value: Any) -> int:
    matches = np.isclose(values, value, rtol=1e-9, atol=0) if values.dtype.kind == "f" else values == value
    if not matches.any():
        raise ValueError(f"{name} has no value {value!r}")
    return int(matches.argmax())


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _draw(figure: Any, panel: Any, axes: Axes, table: NDArray[Any]) -> None:
    """Draws lines, or a map where both axes are long."""
    most_lines = 8
    names = None
    if table.dtype.kind not in "iuf":
        names, codes = np.unique(table.astype(str), return_inverse=True)
        table = codes.reshape(table.shape)
    (x, xs), *other = axes.items()
    panel.set_xlabel(x)
    if other and len(other[0][1]) > most_lines:
        y, ys = other[0]
        panel.set_ylabel(y)
        scale = figure.colorbar(panel.pcolormesh(xs, ys, table.T, shading="nearest"))
        if names is not None:
            scale.set_ticks(range(len(names)), labels=names)
        return
    lines = panel.plot(xs, table, marker="." if len(xs) <= 50 else None)
    for y, ys in other:
        panel.legend(lines, map(_text, ys), title=y)
    if names is not None:
        panel.set_yticks(range(len(names)), labels=names)
