"""What a job found."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _by_state
from ._display import Rows, html_table, text_table
from ._errors import Error, Refused
from ._files import FilePath, save
from ._functions import Axes
from ._http import Request, Transport, path
from ._model import Model
from ._policy import Weighed, ask, weigh
from ._wire import from_npy, label, number, to_json

if TYPE_CHECKING:
    import pandas as pd

_SUMMARY = (
    *("inference", "horizon", "discount", "value", "lower", "upper", "expected_return", "expected_return_stderr"),
    *("floor", "gap", "expected_return_interval", "logged_return", "log_likelihood"),
    *("mean", "stderr", "episodes", "log_evidence", "elbo", "kl", "draws", "stop", "detail", "method", "solve_seconds"),
)
_COMPARED = ("value", "lower", "upper", "expected_return", "stop", "skipped")
_PREVIEW = 10


class Result:
    """The result of any task. A number that the task does not give is None. Tables are fetched on first use."""

    def __init__(self, transport: Transport, job: dict[str, Any], model: Model) -> None:
        self._transport = transport
        self.model = model
        self.job = job
        """The server's whole answer."""
        self.id: str = job["id"]
        self._hold = transport.hold(path("jobs", self.id))
        self.tables: list[str] = job["tables"]
        """The names that `table` takes."""

        self._summary = summary = _numbers(job["result"])
        self.inference: str | None = summary.get("inference")
        self.criterion: str | None = summary.get("criterion")
        self.horizon: int | str | None = summary.get("horizon")
        self.discount: float | None = summary.get("discount")
        """With the three above: the problem that was solved, defaults included."""
        self.value: float | None = summary.get("value")
        """The objective at the initial distribution."""
        self.lower: float | None = summary.get("lower")
        self.upper: float | None = summary.get("upper")
        """With `lower`: proven bounds on the optimum of the objective."""
        self.expected_return: float | None = summary.get("expected_return")
        """What the policy earns under the true dynamics."""
        self.expected_return_stderr: float | None = summary.get("expected_return_stderr")
        """Its standard error, where it is an estimate."""
        self.floor: float | None = summary.get("floor")
        """From an approximate solve: the better of no-op's and random play's returns."""
        self.gap: float | None = summary.get("gap")
        """(upper - expected_return) / (upper - floor): 0 is optimal, and 1 is no better than the floor."""
        self.candidates: list[dict[str, Any]] = [_numbers(each) for each in summary.get("candidates", [])]
        """The policies that such a solve played side by side, and what each earned there."""
        self.weights: dict[str, float] = _numbers(summary.get("weights", {}))
        """By feature: the weights that the reward was made with."""
        self.totals: dict[str, float] = _numbers(summary.get("totals", {}))
        """By feature: its expected total under the policy."""
        self.prices: dict[str, float] = _numbers(summary.get("prices", {}))
        """By constrained feature: the rate at which `value` rises with its bound."""
        self.draws: bool = job["result"].get("draws", False)
        """Whether the policy meets its constraints only by drawing its actions, as `act` then does."""
        self.expected_return_interval: list[float] | None = summary.get("expected_return_interval")
        """On a log: where the policy's return lies, in the world that made it."""
        self.logged_return: float | None = summary.get("logged_return")
        self.logged_totals: dict[str, float] = _numbers(summary.get("logged_totals", {}))
        """With `logged_return`, on a log: what the logged behaviour earns and spends."""
        self.held_out_totals: dict[str, float] = _numbers(summary.get("held_out_totals", {}))
        """On a log: the totals on episodes that did not choose the policy."""
        self.weights_stderr: dict[str, float] = _numbers(summary.get("weights_stderr", {}))
        self.log_likelihood: float | None = summary.get("log_likelihood")
        self.unidentified: list[str] = summary.get("unidentified", [])
        self.separated: list[str] = summary.get("separated", [])
        """With `unidentified`, from `fit`: the features for which the choices give no weight."""
        self.method: str | None = summary.get("method")
        """What solved it, or under `auto` whose policy was chosen."""
        self.exact: bool = summary.get("exact", False)
        """False if the answer is approximate."""
        self.iterations: int | None = summary.get("iterations")
        self.solve_seconds: float | None = summary.get("solve_seconds")
        self.inner_lambda: float | None = summary.get("inner_lambda")
        self.stop: str = summary["stop"]
        self.detail: str | None = summary.get("detail")
        """Why a figure is missing, and what else there is to know about it."""
        self.plan: list[Any] | None = summary.get("plan")
        """For `map` and `mmap`: the sequence of actions."""
        self.types: dict[str, dict[str, Any]] = {k: _numbers(v) for k, v in summary.get("types", {}).items()}
        """From `compare`: each kind's summary."""
        self.log_evidence: float | None = summary.get("log_evidence")
        self.elbo: float | None = summary.get("elbo")
        self.kl: float | None = summary.get("kl")
        self.bounds: dict[str, float] = _numbers(summary.get("bounds", {}))
        """From `evaluate`: each kind's variational bound at the policy."""
        self.mean: float | None = summary.get("mean")
        self.stderr: float | None = summary.get("stderr")
        self.episodes: int | None = summary.get("episodes")
        self.seconds_per_decision: float | None = summary.get("seconds_per_decision")

    @cached_property
    def v(self) -> NDArray[np.float64]:
        """The values by state, or with a horizon H by step and state, in H + 1 rows.

        A factored model's state is one axis for each variable.
        """
        return self.table("v")

    @cached_property
    def action(self) -> NDArray[Any]:
        """The action by state, after the step if there is a horizon. Several action variables are its named fields."""
        if not self._variables:
            return self.table("action")
        parts = self._action_tables(None)
        return parts["action"] if len(parts) == 1 else np.rec.fromarrays([*parts.values()], names=[*parts])

    @cached_property
    def occupancy(self) -> NDArray[np.float64]:
        """The chance of each state at each step or, with no horizon, its discounted visits or long-run share."""
        return self.table("occupancy")

    @cached_property
    def q(self) -> NDArray[np.float64]:
        """The values by state and action, after the step if there is a horizon."""
        return self.table("q_by_state" if "q_by_state" in self.tables else "q")

    @cached_property
    def policy(self) -> NDArray[np.float64]:
        """The probability of each action, shaped like `q`."""
        return self.table("policy_by_state" if "policy_by_state" in self.tables else "policy")

    @cached_property
    def states(self) -> Sequence[Any]:
        """The label of each position along a table's state axis."""
        return self._labels("states", "v", "state")

    @cached_property
    def actions(self) -> Sequence[Any]:
        """The label of each position along a table's action axis."""
        return self._labels("actions", "q", "action")

    def table(self, name: str, t: int | None = None, states: Sequence[Any] | None = None) -> NDArray[Any]:
        """Fetches a table, or the part of it at one step or for some states."""
        return self._transport.send(self._table_request(name, "npy", t, states), from_npy)

    def act(self, state: Any = None, t: int | None = None, **options: Any) -> Any:
        """Returns the action for a state, or a list of them for a list or array of states.

        A horizon needs t. The options are sample, seed and step_time_limit_ms. A state that has ended gives None.
        A factored model's state is a dict, or keywords: act(stock=3, ordered=0).
        """
        return ask(self._transport, path("jobs", self.id), *self._question(state, t, options)).action

    def weigh(self, state: Any = None, t: int | None = None, **options: Any) -> Weighed:
        """As `act`, with the worths of the best actions that were weighed: 10, or as many as the option worths says."""
        return weigh(self._transport, path("jobs", self.id), *self._question(state, t, options))

    def _question(self, state: Any, t: int | None, options: dict[str, Any]) -> tuple[Any, int | None, dict[str, Any]]:
        """Takes a state that is given as keywords out of the options."""
        names = [variable["name"] for variable in self.model.info.get("variables", ())]
        if names and not isinstance(state, Mapping | list):
            given = {"state": state, "t": t, **options}
            state = {name: given.pop(name) for name in names if given.get(name) is not None}
            if given.pop("state", None) is not None:
                raise TypeError(f"give the state as keywords or as a dict, with {', '.join(names)}")
            t, options = given.pop("t", None), given
        return state, t, options

    def save(self, file: FilePath) -> None:
        """Writes the model and the solution as one file, for `load`, for Go and for the command line."""
        save(self._transport, path("jobs", self.id), file)

    def to_pandas(self, table: str | None = None, t: int | None = None) -> pd.DataFrame:
        """Returns a named table with its labels.

        With no name it returns a row for each kind from `compare`, the value and action of each state from a
        tabular solve, those and the occupancy beside the variables from an exact factored one, and else the summary.
        """
        import pandas as pd

        if table is not None:
            return self._frame(table, t)
        if self.types:
            heading, *rows = self._comparison()
            return pd.DataFrame(rows, columns=heading).set_index(heading[0])
        if not self._has_policy:
            return pd.DataFrame([dict(self._facts())])
        if self._variables:
            tables = self._state_tables(t)
            with contextlib.suppress(Refused):  # it can be too much to count
                tables["occupancy"] = self.table("occupancy", t)
            steps = {} if t is not None or self._first_step is None else {"t": np.arange(len(tables["v"]))}
            step = {name + "_" * (name in self._variables): values for name, values in steps.items()}
            return _by_state.frame(step | dict(self._variables), tables)
        action = _actions(self._labelled("action", t))
        values = self.table("v", t)[: len(action)]
        index = pd.Index(self.states, name="state")
        if action.ndim == 2:
            index = pd.MultiIndex.from_product([range(len(action)), index], names=["t", "state"])
        named = pd.Series(action.ravel(), index, dtype=object)
        return pd.DataFrame({"v": values.ravel(), "action": named}, index)

    def plot(self, *variables: str, t: int | None = None, **fixed: Any) -> Any:
        """Draws V and the policy over one or two state variables, by default the first, and returns the figure.

        Keywords hold the other variables at a value, which is otherwise their first. It needs matplotlib.
        """
        if not self._has_policy:
            raise ValueError("this result has no values and actions by state; it takes an exact solve or evaluation")
        t = self._first_step if t is None else t
        if not self._variables:
            tables = {"v": self.table("v", t), "action": _actions(self._labelled("action", t))}
            return _by_state.plot({"state": np.array(self.states)}, tables, variables, fixed)
        tables = self._state_tables(t)
        action = [*tables.values()][-1]
        tables["v"] = np.where((action != action) | np.equal(action, np.array(None)), np.nan, tables["v"])
        return _by_state.plot(self._variables, tables, variables, fixed)

    def delete(self) -> None:
        """Removes the job and its tables from the server."""
        self._transport.json(Request("DELETE", path("jobs", self.id)))

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return self._transport.reduce("jobs", self.id, self.model._known_axes()) or super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return "\n\n".join(text_table(rows) for rows in (self._facts(), self._comparison()) if rows)

    def _repr_html_(self) -> str:
        parts = [html_table(self.model.info.get("name") or f"Job {self.id}", self._facts(), header=False)]
        if self.types:
            parts.append(html_table("What each kind promises and earns", self._comparison(), header=True))
        elif self._has_policy:
            with contextlib.suppress(Error):  # the summary is still worth showing once the server has gone
                parts.append("" if self._variables else self._preview())
        return "".join(parts)

    @cached_property
    def _variables(self) -> Axes:
        """A factored model's state variables. A table has them if the model has gone, or describes only some values."""
        if "v" not in self.tables:
            return self.model.variables
        with contextlib.suppress(ValueError):
            if "kind" in self.model.info:
                return self.model.variables
        axes = _axes(self._labelled("v", self._first_step))
        return {} if [*axes] == ["state"] else {name: np.array(values) for name, values in axes.items()}

    @property
    def _has_policy(self) -> bool:
        return {"v", "action"} <= set(self.tables)

    @property
    def _first_step(self) -> int | None:
        return 0 if isinstance(self._summary.get("horizon"), int) else None

    def _action_tables(self, t: int | None) -> dict[str, NDArray[Any]]:
        if self.model.info.get("kind") != "factored":  # RDDL names its actions by their fluents
            return {"action": _actions(self._labelled("action", t))}
        parts = _by_state.decode_actions(self.table("action", t), self.model.controls)
        return parts if len(parts) > 1 else {"action": parts.popitem()[1]}

    def _state_tables(self, t: int | None) -> dict[str, NDArray[Any]]:
        actions = self._action_tables(t)
        return {"v": self.table("v", t)[: len(next(iter(actions.values())))], **actions}

    def _facts(self) -> list[tuple[str, Any]]:
        facts = [(name, self._summary[name]) for name in _SUMMARY if self._summary.get(name) is not None]
        bounds = [(f"bound, {kind}", value) for kind, value in self.bounds.items()]
        by_feature = {"weight": self.weights, "stderr": self.weights_stderr, "total": self.totals, "price": self.prices}
        facts += [(f"{what}, {name}", x) for what, values in by_feature.items() for name, x in values.items()]
        return [*facts, *bounds, *(("notice", notice) for notice in self.model.notices)]

    def _comparison(self) -> Rows:
        columns = [name for name in _COMPARED if any(kind.get(name) is not None for kind in self.types.values())]
        rows = [[name, *map(kind.get, columns)] for name, kind in self.types.items()]
        return rows and [["inference", *columns], *rows]

    def _preview(self) -> str:
        count, t = self.model.info.get("states") or len(self.states), self._first_step
        states = list((self.model.info.get("labels", {}).get("states") or self.states)[:_PREVIEW])
        actions = _actions(self._labelled("action", t, states))
        rows = zip(states, self.table("v", t, states).tolist(), actions, strict=True)
        caption = f"{len(states)} of {count:,} states" + ("" if t is None else " at step 0")
        return html_table(caption, [("state", "v", "action"), *rows], header=True)

    def _table_request(self, name: str, form: str, t: int | None, states: Sequence[Any] | None) -> Request:
        if isinstance(states, str):
            states = [states]
        chosen = None if states is None else to_json([label(state) for state in states])
        return Request("GET", path("jobs", self.id, "tables", name), query={"format": form, "t": t, "states": chosen})

    def _labelled(self, name: str, t: int | None, states: Sequence[Any] | None = None) -> Any:
        """Fetches a table as JSON, which has its labels."""
        return self._transport.json(self._table_request(name, "json", t, states))

    def _labels(self, members: str, table: str, axis: str) -> Sequence[Any]:
        info = self.model.info
        if self.model.is_tabular:
            labels: Sequence[Any] = info.get("labels", {}).get(members, range(info[members]))
            if len(labels) == info[members]:
                return labels
        elif axis == "state" and self._variables and "v" in self.tables:
            return _by_state.joint(self._variables)
        elif "q_by_state" in self.tables and "controls" in info:
            return _by_state.joint(self.model.controls)
        # A model's description cuts long lists short, or has been deleted, but a table has them whole.
        listed = "v" in self.tables and not self._variables
        t = self._first_step if listed else None
        one_state = self.states[:1] if listed and axis == "action" else None
        return _axes(self._labelled(table, t, one_state))[axis]

    def _frame(self, name: str, t: int | None) -> pd.DataFrame:
        """Returns a table with its actions as columns, if it has that axis among others."""
        import pandas as pd

        answer = self._labelled(name, t)
        axes = _axes(answer)
        if name == "episodes":
            steps = pd.DataFrame(answer["data"], columns=axes["column"]).astype({"done": bool})
            for column in steps.columns[:5]:  # those that count or label
                labels, index = answer["labels"].get(column), steps[column].to_numpy(int)
                steps[column] = index if labels is None else np.asarray(labels)[index]
            return steps
        columns: Any = [name]
        if len(axes) > 1 and (last := answer["axes"][-1]) in ("action", "quantity", "other"):
            columns = pd.Index(axes.pop(last), name=last)
        index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
        values = _actions(answer) if name == "action" else np.array(answer["data"], dtype=float)
        flat = index if len(axes) > 1 else index.get_level_values(0)
        return pd.DataFrame(values.reshape(len(index), len(columns)), flat, columns, values.dtype)


def _numbers(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: number(value) for name, value in fields.items()}


def _axes(table: dict[str, Any]) -> dict[str, Sequence[Any]]:
    labels = table.get("labels", {})
    return {axis: labels.get(axis, range(n)) for axis, n in zip(table["axes"], table["shape"], strict=True)}


def _actions(table: dict[str, Any]) -> NDArray[Any]:
    """Returns the labels in an action table, with None where the episode has ended."""
    if "of" not in table:
        return np.array(table["data"], dtype=object)
    return np.asarray(np.array([*table["of"], None], dtype=object)[np.array(table["data"], dtype=int)])
