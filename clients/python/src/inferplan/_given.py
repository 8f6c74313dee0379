"""The policies that evaluate and simulate take."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._result import Result
from ._wire import is_cell, label


def is_rule(policy: Any) -> bool:
    return callable(policy) or (isinstance(policy, Mapping) and any(map(callable, policy.values())))


def as_given(policy: Any) -> Any:
    """Returns a policy as the API takes it."""
    if policy is None or isinstance(policy, str) or is_rule(policy):
        return policy
    if isinstance(policy, Result):
        return {"job_id": policy.id}
    if isinstance(policy, Mapping) and policy.keys() & {"job_id", "actions", "probabilities", "rule"}:
        return dict(policy)
    if "action" in getattr(policy, "columns", ()):  # as to_pandas gives it
        policy = policy["action"]
    if getattr(policy, "ndim", 1) > 2 or "t" in getattr(getattr(policy, "index", None), "names", ()):
        raise ValueError("policy: give one step of this table, or for all its steps the Result that it came from")
    if getattr(policy, "ndim", 1) == 2:
        return {"probabilities": policy}
    if isinstance(policy, np.ndarray) and policy.dtype.kind in "iU":
        return {"actions": policy}
    by_state = dict(policy.items() if hasattr(policy, "items") else enumerate(policy))
    if any(np.iterable(entry) and not isinstance(entry, str) and not is_cell(entry) for entry in by_state.values()):
        return {"probabilities": policy}
    actions = {state: label(entry) for state, entry in by_state.items()}
    return {"actions": actions if hasattr(policy, "items") else list(actions.values())}
