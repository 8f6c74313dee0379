"""The policies that evaluate and simulate take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._functions import Axes, call, encoded, fitted
from ._model import Model
from ._result import Result
from ._wire import is_cell, label

Rule = Mapping[str, tuple[list[str], Any]]
"""For each action variable: the state variables that it depends on, and its value at each of theirs."""

_ONE_STEP = "policy: give one step of this table, or for all its steps the Result that it came from"
_FACTORED = (
    "on a factored model give a Result, a function of the state variables, "
    "or one step of the action array or of the to_pandas() of what define returns"
)


def as_given(policy: Any, model: Model) -> Any:
    """Returns a policy as the API takes it."""
    if isinstance(policy, str):
        return policy
    if isinstance(policy, Result):
        return {"job_id": policy.id}
    if callable(policy) or (isinstance(policy, Mapping) and any(map(callable, policy.values()))):
        if model.is_tabular:
            raise ValueError("policy: a function is for factored models; give an action for each state")
        return _sent(_called(policy, model.variables, model.controls), model)
    if isinstance(policy, Mapping) and policy.keys() & {"job_id", "actions", "probabilities", "rule"}:
        return dict(policy)
    if model.is_tabular:
        return _listed(policy)
    if isinstance(policy, Mapping):
        return _sent({name: _of_array(table, model.variables) for name, table in policy.items()}, model)
    return _sent((_of_frame if hasattr(policy, "reset_index") else _of_arrays)(policy, model), model)


def _listed(policy: Any) -> dict[str, Any]:
    if "action" in getattr(policy, "columns", ()):  # as to_pandas gives it
        policy = policy["action"]
    if getattr(policy, "ndim", 1) > 2 or "t" in getattr(getattr(policy, "index", None), "names", ()):
        raise ValueError(_ONE_STEP)
    if getattr(policy, "ndim", 1) == 2:
        return {"probabilities": policy}
    if isinstance(policy, np.ndarray) and policy.dtype.kind in "iU":
        return {"actions": policy}
    by_state = dict(policy.items() if hasattr(policy, "items") else enumerate(policy))
    if any(np.iterable(entry) and not isinstance(entry, str) and not is_cell(entry) for entry in by_state.values()):
        return {"probabilities": policy}
    actions = {state: label(entry) for state, entry in by_state.items()}
    return {"actions": actions if hasattr(policy, "items") else list(actions.values())}


def _sent(rule: Rule, model: Model) -> dict[str, Any]:
    if unknown := rule.keys() - model.controls.keys():
        raise ValueError(f"policy: {unknown.pop()!r} is not one of {', '.join(model.controls)}")
    tables = {}
    for name, (parents, values) in rule.items():
        table = encoded(fitted(f"policy for {name}", values, parents, model.variables), model.controls[name])
        tables[name] = {"parents": parents, "table": np.where(np.isnan(table), np.array(None), table)}
    return {"rule": tables}


def _called(policy: Any, variables: Axes, controls: Axes) -> Rule:
    if isinstance(policy, Mapping):
        return {name: call(f"policy for {name}", function, variables) for name, function in policy.items()}
    parents, result = call("policy", policy, variables)
    if not isinstance(result, Mapping):
        parts = result if isinstance(result, tuple) else (result,)
        if len(parts) != len(controls):
            raise ValueError(f"policy: it must return a dict or a tuple of {', '.join(controls)}")
        result = dict(zip(controls, parts, strict=True))
    return {name: (parents, part) for name, part in result.items()}


def _shape(axes: Axes) -> tuple[int, ...]:
    return tuple(map(len, axes.values()))


def _of_arrays(policy: Any, model: Model) -> Rule:
    """Reads a Result's action, or its policy if that is sure of every action."""
    table, states, controls = np.asarray(policy), _shape(model.variables), model.controls
    if table.dtype.kind == "f" and table.shape == states + _shape(controls):
        rows = table.reshape(*states, -1)
        if not ((rows.max(-1) == 1) & (np.count_nonzero(rows, -1) == 1)).all():
            raise ValueError(f"policy: this table is not sure of an action in every state; {_FACTORED}")
        chosen = zip(controls.items(), np.unravel_index(rows.argmax(-1), _shape(controls)), strict=True)
        return {name: ([*model.variables], values[at]) for (name, values), at in chosen}
    if table.dtype.names:
        return {name: _of_array(table[name], model.variables) for name in table.dtype.names}
    if len(controls) > 1 or model.info.get("kind") == "rddl":  # which names its actions by their fluents
        raise ValueError(f"policy: this table has no field for each action variable; {_FACTORED}")
    return {next(iter(controls)): _of_array(table, model.variables)}


def _of_array(values: Any, variables: Axes) -> tuple[list[str], NDArray[Any]]:
    table, shape = np.asarray(values), _shape(variables)
    if table.shape[1:] == shape:
        raise ValueError(_ONE_STEP)
    if table.shape != shape and table.ndim:
        raise ValueError(f"policy: its shape is {table.shape}, and the states' is {shape}; {_FACTORED}")
    if np.any((table != table) | (table == np.array(None))):
        raise ValueError(f"policy: this table has no action in some states; {_FACTORED}")
    return [*variables][: table.ndim], np.array(table.tolist()) if table.dtype.hasobject else table


def _of_frame(frame: Any, model: Model) -> Rule:
    """Reads rows in any order, with a column or an index level for each variable that the actions depend on."""
    import pandas as pd

    frame = frame.reset_index()
    axes = {name: values for name, values in model.variables.items() if name in frame}
    headers = {name: name for name in model.controls}
    if len(headers) == 1 and model.info.get("kind") != "rddl" and "action" in frame:
        headers = dict.fromkeys(headers, "action_" if "action" in axes else "action")
    if not axes or not all(header in frame for header in headers.values()) or "policy_by_state" in frame:
        raise ValueError(f"policy: this table lacks the columns of states and actions; {_FACTORED}")
    rows = pd.MultiIndex.from_frame(frame[[*axes]])
    if not rows.is_unique:
        raise ValueError(_ONE_STEP if "t" in frame else f"policy: the table has a state twice; {_FACTORED}")
    if ((order := rows.get_indexer(pd.MultiIndex.from_product([*axes.values()]))) < 0).any():
        raise ValueError(f"policy: the table needs a row for each value of {', '.join(axes)}")
    return {name: _of_array(frame[h].to_numpy()[order].reshape(_shape(axes)), axes) for name, h in headers.items()}
