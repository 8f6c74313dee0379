"""Turns a function of named variables into a table."""

import contextlib
import inspect
import itertools
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._numbers import Numbers, machine_numbers

Axes = Mapping[str, NDArray[Any]]

_MOST_CELLS = 2**31 - 1
_NEEDS_SCALARS = ("truth value of an array", "converted to Python scalars", "a scalar index", "unhashable type")
_AS_MASK = ("boolean index did not match", "too many indices")
_USE_NUMBERS = "a Boolean index is a mask, so look up COST[1 * flag]"
_USE_ARRAYS = (
    "it is called with arrays, so write np.minimum, np.where, & and np.log for min, if, and, math.log, "
    "or wrap it in np.vectorize"
)


def values_of(name: str, values: Any) -> NDArray[Any]:
    """Returns a variable's values as 64-bit numbers, in which arithmetic does not wrap, or as truths or names."""
    listed = list(range(values) if isinstance(values, int | np.integer) else values)
    if huge := [value for value in listed if isinstance(value, int | np.integer) and abs(int(value)) >= 2**53]:
        raise ValueError(f"{name}: {huge[0]} is too large: values are kept as floats, so integers must be below 2**53")
    array = np.array(listed)
    mixed = array.dtype.kind == "U" and not all(isinstance(value, str) for value in listed)
    if isinstance(values, str) or mixed or array.ndim != 1 or not array.size or array.dtype.kind not in "biufU":
        raise ValueError(f"{name}: its values must be a list of numbers or else of names, such as range(10)")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{name}: its values must be finite")
    return array.astype({"i": np.int64, "u": np.int64, "f": np.float64}.get(array.dtype.kind, array.dtype))


def renamed(function: Callable[..., Any], /, **names: str) -> Callable[..., Any]:
    """Returns a function whose parameters have other names, so that one function can serve every part of a fleet.

    >>> renamed(lambda age, fix: age * fix, age="age7", fix="fix7")

    Names that the function does not have are passed over.
    """
    if isinstance(function, np.vectorize):
        return np.vectorize(renamed(function.pyfunc, **names))
    parameters = inspect.signature(function).parameters
    own = {names.get(name, name): name for name in parameters}

    def call_by_own_names(**given: Any) -> Any:
        return function(**{own[name]: value for name, value in given.items()})

    signature = inspect.Signature([p.replace(name=names.get(name, name)) for name, p in parameters.items()])
    vars(call_by_own_names)["__signature__"] = signature
    return call_by_own_names


def call(what: str, function: Any, axes: Axes) -> tuple[list[str], Any]:
    """Calls a function on the axes that its parameters name. It returns those, in the axes' order, and the result."""
    if not callable(function):
        if np.ndim(function):
            raise TypeError(f"{what}: give a function of the variables, not a {type(function).__name__}")
        return [], function
    by_cell = function.pyfunc if isinstance(function, np.vectorize) else None
    parameters = inspect.signature(by_cell or function).parameters
    for name, parameter in parameters.items():
        if name not in axes and parameter.default is parameter.empty:
            known = textwrap.shorten(", ".join(axes), 200, placeholder=" ...")
            raise ValueError(f"{what}: its parameter {name!r} is not one of {known}")
        if name in axes and parameter.default is not parameter.empty:
            raise ValueError(f"{what}: {name!r} has a default, but is also the model's; drop the default, or rename it")
    parents = list(filter(set(parameters).__contains__, axes))
    if (cells := np.prod([float(len(axes[name])) for name in parents])) > _MOST_CELLS:
        raise ValueError(f"{what}: its parameters have {cells:.3g} joint values, and the limit is {_MOST_CELLS:,}")
    if by_cell:  # np.vectorize itself would cast every result to the type of the first, such as int
        rows = itertools.product(*(axes[name].tolist() for name in parents))
        results = np.array([by_cell(**dict(zip(parents, row, strict=True))) for row in rows])
        return parents, results.reshape(*(len(axes[name]) for name in parents), *results.shape[1:])

    def on(part: slice | list[int]) -> Any:
        arrays = np.meshgrid(*(axes[name][part] for name in parents), indexing="ij", sparse=True)
        given = {name: x.view(Numbers) for name, x in zip(parents, arrays, strict=True)}
        with np.errstate(all="ignore"):  # it is also called where the action is not allowed
            return function(**given)

    try:
        result = on(slice(None))
        if [axes[name].dtype for name in parents] == [bool]:  # a mask that happened to fit cannot fit this too
            with contextlib.suppress(TypeError, ValueError):
                on([0, 0, -1])
    except IndexError as fault:
        if not any(words in str(fault) for words in _AS_MASK):
            raise
        raise IndexError(f"{what}: {fault}; {_USE_NUMBERS}") from fault
    except (TypeError, ValueError) as fault:
        if not any(words in str(fault) for words in _NEEDS_SCALARS):
            raise
        raise ValueError(f"{what}: {_USE_ARRAYS}") from fault
    # One number is a constant, or else comes of a reduction such as np.max(stock, 0), and then changes with the axes.
    if np.isscalar(result) and result == result and not result == on(slice(1)) == on(slice(-1, None)):
        raise ValueError(f"{what}: it returned one number for all its parameters' values; {_USE_ARRAYS}")
    return parents, result


def fitted(what: str, result: Any, parents: list[str], axes: Axes) -> NDArray[Any]:
    """Returns a view of a function's result with a full axis for each parent."""
    if hasattr(result, "filled"):  # what lies under a mask is arbitrary
        result = result.astype(float).filled(np.nan)
    array, shape = np.asarray(machine_numbers(result)), tuple(len(axes[name]) for name in parents)
    if array.dtype.kind not in "biufU":
        raise TypeError(f"{what}: it must return numbers or names, not {type(result).__name__} of {array.dtype}")
    stretches = len(shape) > 1 and array.ndim == len(shape)  # along a parameter that it does not use
    if array.ndim and not all(n == m or (n == 1 and stretches) for n, m in itertools.zip_longest(array.shape, shape)):
        hint = f"; {_USE_NUMBERS}" if any(axes[name].dtype == bool for name in parents) else ""
        raise ValueError(f"{what}: it returned the shape {array.shape}, but its parameters broadcast to {shape}{hint}")
    return np.broadcast_to(array, shape)


def tabulate(what: str, function: Any, axes: Axes, *, names: bool = False) -> tuple[list[str], NDArray[Any]]:
    """Returns the axes that a function reads, and its value at each of their joint values."""
    parents, result = call(what, function, axes)
    table = fitted(what, result, parents, axes)
    if table.dtype.kind == "U" and not names:
        raise TypeError(f"{what}: it must return numbers, not names such as {str(table.flat[0])!r}")
    return parents, table


def encoded(table: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    """Returns a new table of a variable's values as they travel: each name as its position, or NaN if it has none."""
    if values.dtype.kind != "U":
        return np.array(table, np.float64, order="C")
    order = np.argsort(values)
    names = table.astype(str)
    positions = order[np.searchsorted(values, names, sorter=order).clip(max=len(values) - 1)]
    return np.where(values[positions] == names, positions, np.nan)
