"""Arrays whose arithmetic is that of Python's own numbers, for the functions that users write."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SHIFTS = (np.left_shift, np.right_shift)
_BITWISE = (np.invert, np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_LOGICAL = (*_BITWISE, np.logical_and, np.logical_or, np.logical_not, np.multiply, np.minimum, np.maximum)
_DIVIDING = (np.floor_divide, np.remainder)
_GROWING = (np.add, np.subtract, np.multiply, np.power, np.square, np.left_shift, np.lcm)
_WHOLE = {
    *(*_SHIFTS, *_BITWISE, *_DIVIDING, *_GROWING, np.gcd, np.negative, np.absolute, np.minimum, np.maximum),
    *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
}
_SUMS_OF_PRODUCTS = (np.add, np.multiply, np.dot, np.inner, np.tensordot, np.einsum)
_MOST_BITS = 1 << 14


class Numbers(np.ndarray[Any, Any]):
    """Here True + True is 2, where NumPy's is True, and integers do not wrap."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        operands = [_plain(x) for x in inputs]
        if "out" in options:
            options["out"] = tuple(map(_plain, options["out"]))
        if "where" in options:
            options["where"] = _plain(options["where"])
        if method == "__call__" and not options:
            return _numbers(_apply(ufunc, operands))
        run = getattr(ufunc, method)
        if ufunc in _SUMS_OF_PRODUCTS and method in ("reduce", "accumulate", "outer"):
            return _numbers(_without_wrapping(run, operands, options))
        return _numbers(run(*operands, **options))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function in _SUMS_OF_PRODUCTS:
            plain = {name: _plain(x) for name, x in options.items()}
            return _numbers(_without_wrapping(function, [_plain(x) for x in arguments], plain))
        return _numbers(super().__array_function__(function, types, arguments, options))

    def __array_finalize__(self, source: Any) -> None:
        if self.dtype.kind in "bi" and getattr(source, "dtype", None) == np.object_:  # as np.vectorize casts
            _check_fits(source, self.dtype, "give np.vectorize otypes=[float]")

    def __setitem__(self, where: Any, value: Any) -> None:
        if self.dtype.kind in "bi":
            _check_fits(value, self.dtype, "begin with floats, as in 1.0 * x, or use np.where")
        super().__setitem__(where, value)

    def __round__(self, digits: int | None = None) -> Any:
        return self.round(digits or 0)

    def _not_in_place(self, other: Any) -> Any:
        """A total may change its type and its shape, and must not change the variable that it began as."""
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = __ipow__ = _not_in_place
    __iand__ = __ior__ = __ixor__ = __ilshift__ = __irshift__ = _not_in_place


def _plain(x: Any) -> Any:
    return x.view(np.ndarray) if isinstance(x, Numbers) else x


def _numbers(x: Any) -> Any:
    if type(x) is tuple:
        return tuple(map(_numbers, x))
    return x.view(Numbers) if type(x) is np.ndarray else x


def _check_fits(value: Any, dtype: np.dtype[Any], remedy: str) -> None:
    """Refuses numbers that NumPy would cut short with no word."""
    given = np.asarray(value)
    if (lost := given[given.astype(dtype) != given]).size:
        raise ValueError(f"an array of {dtype} cannot hold {lost[0]}; {remedy}")


def machine_numbers(x: Any) -> Any:
    """Makes floats of integers that have outgrown 64 bits."""
    if (array := np.asarray(x)).dtype != object or not all(isinstance(each, Real) for each in array.flat):
        return x
    huge = np.abs(array) > sys.float_info.max
    return np.where(huge, np.where(array > 0, np.inf, -np.inf), array).astype(float)


def _apply(ufunc: np.ufunc, operands: list[Any]) -> Any:
    if ufunc.types == ["O" * ufunc.nin + "->" + "O" * ufunc.nout]:  # np.vectorize's, which takes Python's own numbers
        return ufunc(*operands)
    arrays = [np.asanyarray(x) for x in operands]
    if all(x.dtype == bool for x in arrays):  # NumPy would also take np.exp(True) in 16 bits
        if ufunc in _LOGICAL:
            return ufunc(*operands)
        operands = arrays = [x.astype(np.int64) for x in arrays]
    if ufunc is np.divmod:
        return tuple(_apply(part, operands) for part in _DIVIDING)
    if ufunc in _WHOLE and all(_is_whole(x, with_gaps=ufunc in _BITWISE + _SHIFTS) for x in arrays):
        return _on_integers(ufunc, arrays)
    if ufunc is np.matmul:
        return _without_wrapping(ufunc, arrays, {})
    return ufunc(*map(machine_numbers, operands))


def _without_wrapping(function: Callable[..., Any], operands: Sequence[Any], options: dict[str, Any]) -> Any:
    """Takes a sum of products again in Python's integers, if floats show that it may not fit in 64 bits."""

    def on(convert: Callable[[Any], Any]) -> Any:
        return function(*(convert(x) if isinstance(x, np.ndarray) else x for x in operands), **options)

    result = function(*operands, **options)
    if np.asarray(result).dtype.kind != "i" or any(options.get(name) is not None for name in ("dtype", "out")):
        return result
    fits = np.all(abs(on(partial(np.absolute, dtype=float))) < 2**62)
    return result if fits else np.asarray(on(partial(np.asarray, dtype=object)), dtype=object)


def _is_whole(x: NDArray[Any], *, with_gaps: bool) -> bool:
    if x.dtype.kind == "f":
        return with_gaps and bool(np.all(np.isnan(x) | (x % 1 == 0) & (abs(x) < 2**53)))
    return x.dtype.kind in "biu" or (x.dtype == object and all(isinstance(each, int) for each in x.flat))


def _on_integers(ufunc: np.ufunc, arrays: list[NDArray[Any]]) -> Any:
    """Gives NaN where Python has no answer, as for x // 0, since that may be where the action is not allowed."""
    gaps = [np.isnan(x) for x in arrays if x.dtype.kind == "f"]
    arrays = [_narrowed(np.nan_to_num(x) if x.dtype.kind == "f" else x) for x in arrays]
    if ufunc in _DIVIDING + _SHIFTS and (undefined := arrays[1] < 0 if ufunc in _SHIFTS else arrays[1] == 0).any():
        gaps, arrays[1] = [*gaps, undefined], np.where(undefined, 1, arrays[1])
    if ufunc is np.power and (arrays[1] < 0).any():
        return np.float_power(*map(machine_numbers, arrays))
    if (bits := _bits(ufunc, arrays) if ufunc in _GROWING else 0) > _MOST_BITS:
        raise ValueError(f"an integer has over {_MOST_BITS:,} bits; begin with floats, as in 2.0 ** x")
    if bits > 62 or any(x.dtype == object for x in arrays):
        result = np.asanyarray(ufunc(*(x.astype(object) for x in arrays)))
        result = _narrowed(result) if result.dtype == object else result
    else:
        result = ufunc(*arrays)
    for gap in gaps:
        result = machine_numbers(np.where(gap, np.nan, result)) if gap.any() else result
    return result


def _narrowed(x: NDArray[Any]) -> NDArray[Any]:
    """Returns integers in 64 bits if they fit, and else as Python's own."""
    fits = np.can_cast(x.dtype, np.int64) or np.all(abs(x) < 2**63)
    return x.astype(np.int64 if fits else object, copy=False)


def _bits(ufunc: np.ufunc, arrays: list[NDArray[Any]]) -> int:
    """Returns a bound on the length of a result."""
    sizes = [max(-int(np.min(x, initial=0)), int(np.max(x, initial=0))) for x in arrays]
    first, last = sizes[0].bit_length(), sizes[-1].bit_length()
    if ufunc is np.power:
        return max(sizes[0] - 1, 0).bit_length() * sizes[1] + 1
    if ufunc is np.left_shift:
        return first + sizes[1]
    return max(first, last) + 1 if ufunc in (np.add, np.subtract) else first + last
