"""Turns the models that people already have into uploads.

Other libraries' objects are known by their attributes, so none of those libraries is imported.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._define import Definition
from ._frames import frame_columns, is_frame, log_arrays, needs_csv, table_arrays, to_csv
from ._gymnasium import environment_fields
from ._http import Request, path, post
from ._wire import is_cell, label, to_json

# The fields that belong to a model alone. Horizon and discount belong to a job too.
MODEL_FIELDS = (
    *("kind", "name", "states", "actions", "initial", "end_states", "terminal_rewards"),
    *("axes", "columns", "layout", "features"),
)
# What an .npz keeps under these names is not a column.
_NOT_COLUMNS = (
    *(*MODEL_FIELDS, "horizon", "discount", "beta", "rewards", "variables", "controls", "shocks", "allowed", "limits"),
    *("domain", "instance", "data", "indices", "row", "col", "shape", "format"),
    *("P", "Q", "R", "s_indices", "a_indices", "indptr", "factored", "transitions"),
)

Fields = dict[str, Any]


def upload_request(source: Any, fields: Fields) -> Request:
    """Returns the request that stores source, with fields in place of its own."""
    fields = {name: _labelled(name, value) for name, value in fields.items() if value is not None}
    if isinstance(source, str | os.PathLike):
        file = Path(source).expanduser()
        file.open("rb").close()  # so that a wrong path raises as usual
        return Request("POST", path("models"), file, _query(fields))
    if isinstance(source, Mapping) and not _holds_arrays(source):
        body = _parsed({"kind": _kind(source), **_fields_of(source), **fields})
        first = {name: body[name] for name in ("kind", "features") if name in body}  # they say what the columns mean
        return post(path("models"), first | body)
    if _is_pair(source) and all(isinstance(part, str | os.PathLike) for part in source):
        return post(path("models"), {"kind": "rddl", **_rddl(source), **fields})
    members = _arrays(source, fields)
    if isinstance(members.get("transitions"), bytes):  # a CSV
        return Request("POST", path("models"), members.pop("transitions"), _query(members))
    arrays = {name: _array(name, value) for name, value in _spread_features(members).items()}
    return Request("POST", path("models"), arrays)


def _parsed(fields: Fields) -> Fields:
    """Reads columns and features that are written as in a URL, which is how refusals advise them."""
    fields = dict(fields)
    if isinstance(text := fields.get("features"), str):
        fields["features"] = [name.strip() for name in text.split(",") if name]
    if isinstance(text := fields.get("columns"), str):
        pairs = [pair.partition(":") for pair in text.split(",") if pair]
        fields["columns"] = own = {name.strip(): header.strip() for name, _, header in pairs}
        if len(own) < len(pairs) or not all(own.values()):
            raise ValueError(f"columns: name each once, as in 'state:segment,ignore:notes+tags', not {text!r}")
    return fields


def _spread_features(members: Fields) -> Fields:
    """Gives each feature an array of its own, unless it is keyed by name."""
    features = members.get("features")
    if not isinstance(features, Mapping):
        return members
    keyed = {name: table for name, table in features.items() if isinstance(table, Mapping) or hasattr(table, "to_dict")}
    arrays = {f"features.{name}": table for name, table in features.items() if name not in keyed}
    rest = {name: value for name, value in members.items() if name != "features"}
    return rest | arrays | ({"features": keyed} if keyed else {})


def _arrays(source: Any, fields: Fields) -> Fields:
    """Returns the members of an .npz, or fields with a CSV in transitions."""
    if isinstance(source, Definition):
        return source.members(fields)
    if isinstance(source, Mapping):
        rest = {name: value for name, value in source.items() if name != "transitions"}
        if "transitions" in source:
            return _columns(source["transitions"], {**rest, **fields})
        if {**source, **fields}.get("kind") == "log":
            own = {name: rest.pop(name) for name in (*MODEL_FIELDS, "horizon", "discount") if name in source}
            return _columns(rest, own | fields)
        if _is_sparse_list(source.get("P")) and "R" in source:
            return _arrays((rest.pop("P"), rest.pop("R")), {**rest, **fields, "kind": "tabular"})
        if "s_indices" in source and hasattr(source.get("Q"), "tocsr"):
            rest |= _csr_parts(rest.pop("Q"))
        return {**rest, **fields}
    if hasattr(source, "unwrapped"):
        return {**environment_fields(source, fields), **fields}
    if hasattr(source, "beta") and hasattr(source, "Q"):
        return {**_quantecon(source), **fields}
    if is_frame(source):
        return _columns(source, fields)
    if _is_pair(source):
        return _toolbox(source[0], source[1], fields)
    raise TypeError(
        f"cannot make a model of a {type(source).__name__}; give a Gymnasium environment, a DiscreteDP, (P, R), "
        "a DataFrame, a path, (domain, instance), a dict or what define returns"
    )


def _columns(table: Any, fields: Fields) -> Fields:
    """Converts a DataFrame or a dict of arrays, with a row for each outcome."""
    fields = _parsed(fields)
    own, is_log = dict(fields.pop("columns", {})), fields.get("kind") == "log"
    ignore = own.pop("ignore", "")  # which names no column of ours
    ignore = ignore if isinstance(ignore, str) else "+".join(ignore)
    ignoring = {"ignore": ignore} if ignore else {}
    features = [] if isinstance(fields.get("features", {}), Mapping) else list(fields.pop("features"))
    named = own | {f"features.{name}": name for name in features}
    ours = {header: name for name, header in named.items()}
    if is_frame(table):
        columns = frame_columns(table, ours, is_log, ignore)
        if is_log and needs_csv(columns):
            told = {name: str(header) for name, header in own.items()} | ignoring
            listed = {"features": features} if features else {}
            return fields | listed | {"columns": told, "transitions": to_csv(columns)}
        # A log keeps its headers, since the server quotes them and tells terminated from done.
        sent = {name: _member(name, column.name) if is_log else name for name, column in columns.items()}
        arrays = log_arrays(columns, named) if is_log else table_arrays(columns)
    else:
        arrays = {ours.get(header, header): table[header] for header in table}
        sent = {name: name for name in arrays}
    if lost := named.keys() - sent.keys():
        raise ValueError(f"the table has no column {named[lost.pop()]!r}")
    if told := {name: sent[name] for name in own if is_log and not name.startswith("features.")} | ignoring:
        fields["columns"] = told
    first = {name: fields[name] for name in ("kind", "columns") if is_log and name in fields}
    return first | {sent[name]: array for name, array in arrays.items()} | fields  # the first say what the columns mean


def _member(name: str, header: Any) -> str:
    """Returns what an .npz calls a log's column. To the server, a final _ does not change a header."""
    text = name if name.startswith("features.") else str(header).strip()
    return text + "_" * (text in _NOT_COLUMNS)


def _is_pair(source: Any) -> bool:
    return isinstance(source, tuple | list) and len(source) == 2


def _labelled(name: str, value: Any) -> Any:
    if name in ("states", "actions", "end_states") and np.iterable(value) and not isinstance(value, str):
        return [label(member) for member in value]
    if name == "initial" and (is_cell(value) or not np.iterable(value)):
        return label(value)
    return value.squeeze("columns") if hasattr(value, "columns") else value  # one column by state, as to_pandas gives


def _query(fields: Fields) -> dict[str, str]:
    return {name: value if isinstance(value, str) else to_json(value) for name, value in fields.items()}


def _array(name: str, value: Any) -> NDArray[Any]:
    """What is keyed by name travels as JSON, in an array of one string."""
    if hasattr(value, "toarray"):
        value = value.toarray()
    array = np.asarray(to_json(value) if isinstance(value, Mapping) or hasattr(value, "to_dict") else value)
    if array.dtype.hasobject:
        array = np.array(array.tolist())
    if array.dtype.hasobject:
        raise ValueError(f"{name}: its entries must be all numbers or all strings")
    return array


def _holds_arrays(source: Mapping[Any, Any]) -> bool:
    """Reports whether a dict's bulk is in NumPy, SciPy or pandas, and so should travel as binary."""
    transitions = source.get("transitions")
    if isinstance(transitions, Mapping):
        return all(isinstance(column, np.ndarray) for column in transitions.values())
    bulk = [source.get(name) for name in ("P", "Q", "data", "state")]
    return is_frame(transitions) or any(hasattr(part, "ndim") or _is_sparse_list(part) for part in bulk)


def _is_gymnasium_table(source: Mapping[Any, Any]) -> bool:
    return bool(source) and not any(isinstance(key, str) for key in source)


def _kind(source: Mapping[Any, Any]) -> str:
    if _is_gymnasium_table(source):
        return "gymnasium"
    kinds = {"variables": "factored", "domain": "rddl", "P": "dense"}
    return next((kind for name, kind in kinds.items() if name in source), "tabular")


def _fields_of(source: Mapping[Any, Any]) -> Mapping[Any, Any]:
    return {"P": source} if _is_gymnasium_table(source) else source


def _rddl(pair: Any) -> Fields:
    """Each part is RDDL's text, which always has a brace, or else a path."""
    domain, instance = (
        part if isinstance(part, str) and "{" in part else Path(part).expanduser().read_text("utf-8-sig", "replace")
        for part in pair
    )
    return {"domain": domain, "instance": instance}


def _quantecon(dp: Any) -> Fields:
    fields = {"R": dp.R, "discount": dp.beta}
    if dp.s_indices is None:
        return {**fields, "Q": dp.Q}
    fields |= {"s_indices": dp.s_indices, "a_indices": dp.a_indices, "actions": np.max(dp.a_indices) + 1}
    # The matrix goes first, since a server writes it to disk while the rest arrives.
    return (_csr_parts(dp.Q) if hasattr(dp.Q, "tocsr") else {"Q": dp.Q}) | fields


def _csr_parts(matrix: Any) -> Fields:
    q = matrix.tocsr()
    return {"data": q.data, "indices": q.indices, "indptr": q.indptr, "shape": q.shape}


def _is_sparse_list(value: Any) -> bool:
    """Reports whether value is a sequence of matrices, some of them sparse."""
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object)
    return is_list and any(hasattr(matrix, "tocsr") for matrix in value)


def _dense(value: Any) -> NDArray[Any]:
    if hasattr(value, "toarray"):
        return np.asarray(value.toarray())
    if _is_sparse_list(value) or (isinstance(value, np.ndarray) and value.dtype == object):
        return np.array([_dense(part) for part in value])
    return np.asarray(value)


def _toolbox(p: Any, r: Any, fields: Fields) -> Fields:
    """Converts pymdptoolbox's form: P[action][state][next], and R by state, by state and action, or like P."""
    p, r = _cells(p), _cells(r)
    if not _is_sparse_list(p):
        return {"P": _dense(p), "R": _dense(r), **fields}
    if fields.pop("axes", "ass") != "ass":
        raise ValueError("a list of sparse matrices must have one for each action")
    if "rewards" in fields:
        raise ValueError("rewards: the model has R; give other rewards to a job")
    return {**_sparse_toolbox(p, r), **fields}


def _cells(value: Any) -> Any:
    """Makes a list of MATLAB's cell array of matrices, to which scipy.io.loadmat gives two axes."""
    is_cells = isinstance(value, np.ndarray) and value.dtype == object and np.ndim(value.flat[0]) == 2
    return list(value.flat) if is_cells else value


def _sparse_toolbox(p: Any, r: Any) -> Fields:
    kind = type(next(matrix for matrix in p if hasattr(matrix, "tocsr")).tocsr())
    matrices = [kind(matrix) for matrix in p]
    actions, states = len(matrices), matrices[0].shape[0]
    if any(matrix.shape != (states, states) for matrix in matrices):
        raise ValueError(f"P: every action's matrix must be {states} by {states}")
    data, indices = (np.concatenate([getattr(matrix, part) for matrix in matrices]) for part in ("data", "indices"))
    lengths = np.concatenate([np.diff(matrix.indptr) for matrix in matrices])
    action, state = np.divmod(np.arange(actions * states, dtype=np.int64), states)
    sizes = {"states": states, "actions": actions}
    if _is_sparse_list(r) or (r := _dense(r)).ndim == 3:
        if len(r) != actions or any(paid.shape != (states, states) for paid in r):
            raise ValueError(f"R: it needs a matrix of {states} by {states} for each of the {actions} actions")
        reward = np.concatenate([_at_entries(paid, matrix) for paid, matrix in zip(r, matrices, strict=True)])
        rows = {"state": state.repeat(lengths), "action": action.repeat(lengths)}
        return {**sizes, **rows, "next_state": indices, "prob": data, "reward": reward}
    if r.shape not in ((states,), (states, 1), (1, states), (states, actions)):
        raise ValueError(f"R: its shape is {r.shape}, but it must be ({states},), ({states}, {actions}) or like P")
    pairs = {"s_indices": state, "a_indices": action, "rewards": r}
    return {**sizes, **pairs, "data": data, "indices": indices, "indptr": np.concatenate([[0], lengths.cumsum()])}


def _at_entries(values: Any, matrix: Any) -> NDArray[Any]:
    """Returns values, dense or sparse, where a CSR matrix has its entries."""
    if not matrix.nnz:
        return np.empty(0)
    rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
    return np.asarray((values.tocsr() if hasattr(values, "tocsr") else values)[rows, matrix.indices]).ravel()
