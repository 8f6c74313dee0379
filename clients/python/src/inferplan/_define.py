"""Models that are written as functions."""

import sys
from collections import Counter
from collections.abc import Collection, Mapping
from copy import deepcopy
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._functions import Axes, encoded, tabulate, values_of
from ._shocks import distribution
from ._wire import keyed, label, to_json

Term = tuple[list[str], NDArray[Any]]

_A_LIMIT = "{'terms': [functions], 'at_most': 3}"


class Definition:
    """What `define` returns. Every task takes it as a model."""

    def __init__(self, variables: Axes, controls: Axes) -> None:
        self.variables, self.controls = variables, controls
        """The values of each state variable, and of each action variable."""
        self._document: dict[str, Any] = {"controls": [{"name": n, "values": v} for n, v in controls.items()]}
        self._tables: dict[str, NDArray[Any]] = {}

    def members(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the arrays of an .npz that a server takes, with fields in place of the model's own."""
        document = {**self._document, **fields}
        if not isinstance(initial := document.pop("initial", {}), Mapping) or initial.keys() - self.variables.keys():
            raise ValueError(f"initial: give a dict with a value for some of {', '.join(self.variables)}")
        document["variables"] = [
            variable | ({"initial": _first(initial[variable["name"]])} if variable["name"] in initial else {})
            for variable in document["variables"]
        ]
        return {"factored": np.array(to_json(document).encode()), **self._tables}

    def __repr__(self) -> str:
        def sizes(axes: Axes) -> str:
            return ", ".join(f"{name}: {len(values):,}" for name, values in axes.items())

        return f"Definition(states {{{sizes(self.variables)}}}, actions {{{sizes(self.controls)}}})"

    def _keep(self, field: str, parents: list[str], table: NDArray[Any]) -> dict[str, Any]:
        """Returns the JSON that refers to a table, which nobody else may hold."""
        self._tables[name := f"tables.{len(self._tables)}"] = table
        return {"parents": parents, field: name}


def define(
    *,
    states: Mapping[str, Any],
    actions: Mapping[str, Any],
    next: Mapping[str, Any],
    reward: Any,
    shocks: Mapping[str, Any] | None = None,
    allowed: Any = (),
    limits: Mapping[str, Mapping[str, Any]] | None = None,
    terminal_reward: Any = (),
    features: Mapping[str, Any] | None = None,
    initial: Mapping[str, Any] | None = None,
    split: Collection[str] = (),
    discount: float | None = None,
    horizon: int | None = None,
    name: str | None = None,
) -> Definition:
    """Makes a model of functions.

    A function's parameters name the variables and shocks that it reads. It is called here, with NumPy arrays
    that broadcast against each other, and its result counts only where the action is allowed.

    states and actions give each variable's values. shocks gives each a distribution: {value: probability}, one of
    SciPy's, or (values, a function for their probabilities). next gives each state variable a function, or a matrix
    for a Markov chain of its own. reward, allowed and terminal_reward are each a function or a list of them: rewards
    are summed, and an action must be allowed by all. features names further quantities, such as spend.
    limits names sums that an action must keep to, each as {"terms": a list of functions, "at_most": 3, "at_least": 1}.

    initial gives some variables a first value or {value: probability}; the rest start anywhere. A next value must be
    one of its variable's values, unless that is in split: it then goes to its two neighbours.
    """
    variables, controls = ({name: values_of(name, v) for name, v in part.items()} for part in (states, actions))
    laws = {name: distribution(name, given) for name, given in (shocks or {}).items()}
    if twice := {name for name, count in Counter([*variables, *controls, *laws]).items() if count > 1}:
        raise ValueError(f"{twice.pop()!r} names more than one of the states, actions and shocks")
    split = {split} if isinstance(split, str) else set(split)
    if unknown := (next.keys() | split) - variables.keys():
        raise ValueError(f"next and split take state variables, and {unknown.pop()!r} is not one")
    if missing := variables.keys() - next.keys():
        raise ValueError(f"next: give {missing.pop()!r} a function or a matrix")

    model, pair = Definition(variables, controls), variables | controls
    step = pair | {name: values for name, (values, _) in laws.items()}
    bars = [(parents, _truths(table)) for parents, table in _terms("allowed", allowed, pair)]
    rewards = [_barred(term, bars) for term in _terms("reward", reward, step)]

    def kept(terms: list[Term]) -> list[dict[str, Any]]:
        return [model._keep("table", parents, np.array(table, order="C")) for parents, table in terms]

    settings = {"initial": initial and deepcopy(dict(initial)), "discount": discount, "horizon": horizon, "name": name}
    model._document |= {field: value for field, value in settings.items() if value is not None} | {
        "variables": [
            {"name": n, "values": v} | _motion(model, n, next[n], n in split, step) for n, v in variables.items()
        ],
        "shocks": [{"name": n, "values": v} | _law(model, n, law, pair, v) for n, (v, law) in laws.items()],
        "rewards": [model._keep("table", *term) for term in rewards],
        "allowed": kept(bars),
        "terminal_rewards": kept(_terms("terminal_reward", terminal_reward, variables)),
        "features": {n: kept([tabulate(f"feature {n}", f, step)])[0] for n, f in (features or {}).items()},
    }
    if limits:
        if not isinstance(limits, Mapping):
            raise TypeError(f"limits: give each a name, as in {{'crew': {_A_LIMIT}}}")
        model._document["limits"] = {
            n: _ends(n, limit) | {"terms": kept(_terms(f"limit {n}", limit["terms"], pair))}
            for n, limit in limits.items()
        }
    return model


def _ends(name: str, limit: Any) -> dict[str, Any]:
    if not isinstance(limit, Mapping) or limit.keys() - {"at_least", "at_most"} != {"terms"}:
        raise ValueError(f"limit {name}: give a dict such as {_A_LIMIT}, which may also have 'at_least'")
    ends = {end: bound for end, bound in limit.items() if end != "terms" and bound is not None}
    if not all(isinstance(bound, Real) for bound in ends.values()):
        raise TypeError(f"limit {name}: its ends must be numbers; subtract one that varies as a further term")
    return ends


def _first(initial: Any) -> Any:
    if hasattr(initial, "items"):
        return keyed(dict(initial.items()))
    return initial if np.ndim(initial) else label(initial)


def _terms(what: str, functions: Any, axes: Axes) -> list[Term]:
    return [tabulate(what, f, axes) for f in (functions if isinstance(functions, list | tuple) else [functions])]


def _truths(table: NDArray[Any]) -> NDArray[Any]:
    if table.dtype != bool and (odd := table[(table != 0) & (table != 1)]).size:
        raise ValueError(f"allowed: it must return True or False, not {odd[0]}")
    return table.astype(bool, copy=False)


def _barred(reward: Term, bars: list[Term]) -> Term:
    """Gives a reward -inf for the bars that read just what it does. Those are taken out of the list."""
    parents, table = reward[0], _own(reward[1])
    for read, allowed in bars:
        if read == parents:
            np.copyto(table, -np.inf, where=~allowed)
    bars[:] = [bar for bar in bars if bar[0] != parents]
    return parents, table


def _own(view: NDArray[Any]) -> NDArray[Any]:
    """Returns a function's result as floats that nobody else holds. It is the largest table, so a copy is avoided."""
    unshared = sys.implementation.name == "cpython" and sys.getrefcount(view.base) == 2  # the view, and the argument
    base = view.base
    if unshared and isinstance(base, np.ndarray) and base.flags.owndata and base.flags.carray:
        alike = (base.shape, base.strides, base.dtype) == (view.shape, view.strides, view.dtype)
        if alike and base.dtype == np.float64:
            return base
    return np.array(view, np.float64, order="C")


def _motion(model: Definition, name: str, given: Any, split: bool, axes: Axes) -> dict[str, Any]:
    given = getattr(given, "P", given)  # QuantEcon's MarkovChain
    if callable(given) or np.isscalar(given):
        parents, table = tabulate(f"next {name}", given, axes, names=axes[name].dtype.kind == "U")
        return model._keep("next", parents, encoded(table, axes[name])) | {"split": split}
    if hasattr(given, "columns"):
        given = _by_label(name, given, axes[name].tolist())
    matrix = np.array(given.toarray() if hasattr(given, "toarray") else given, np.float64, order="C")
    return model._keep("transition", [name], matrix)


def _by_label(name: str, frame: Any, values: list[Any]) -> Any:
    """Puts a DataFrame's rows and columns in the order of the values that label them, as pd.crosstab's need."""
    for axis, labels in enumerate(frame.axes):
        if set(labels) == set(values):
            frame = frame.reindex(values, axis=axis)
        elif list(labels) != list(range(len(values))):
            raise ValueError(f"next {name}: the table's labels are not its values; to go by position, give to_numpy()")
    return frame


def _law(model: Definition, name: str, law: Any, pair: Axes, values: NDArray[Any]) -> dict[str, Any]:
    if not callable(law):
        return model._keep("probabilities", [], law)
    parents, table = tabulate(f"probabilities of {name}", law, {**pair, name: values})
    if name not in parents:
        raise ValueError(f"probabilities of {name}: the function needs a parameter {name!r}")
    return model._keep("probabilities", parents[:-1], np.array(table, np.float64, order="C"))
