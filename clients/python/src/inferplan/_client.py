"""The way in."""

import contextlib
import dataclasses
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ._define import Definition
from ._display import ProgressLine, is_watched
from ._errors import Error, JobFailed, Refused, UnfinishedWarning
from ._files import FilePath, is_saved
from ._frames import factored_choices, is_frame, listed_choices
from ._given import as_given
from ._http import Request, Transport, default_url, path, post
from ._model import Model
from ._policy import Policy, expecting, listing, selector
from ._result import Result
from ._sources import MODEL_FIELDS, upload_request
from ._wire import job_to_json, to_json

# The server answers a waiting request as soon as its job ends, so these delay nothing.
_WAIT_BEFORE_PROGRESS = "1s"
_WAIT_WITH_PROGRESS = "250ms"
_WAIT_QUIETLY = "10s"

_SOLVE_ONLY = ("method", "warm_start", "max_iterations", "constraints", "tradeoff")


class Client:
    """A connection to a server. Threads may share it.

    url and token default to the variables INFERPLAN_SERVER and INFERPLAN_TOKEN. progress shows a line for long jobs,
    by default in terminals and notebooks. A busy server is retried for up to patience seconds. timeout limits each
    silence of the server, in seconds, and not the length of a job.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        progress: bool | None = None,
        patience: float = 300,
        timeout: float | None = 600,
    ) -> None:
        self._transport = Transport(url or default_url(), token or os.environ.get("INFERPLAN_TOKEN"), timeout, patience)
        self.progress = progress

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._transport.url!r})"

    def close(self) -> None:
        """Closes the idle connections."""
        self._transport.close()

    def upload(self, source: Any, **fields: Any) -> Model:
        """Stores a model, for any number of jobs.

        source is what `define` returns, a Gymnasium environment, a QuantEcon DiscreteDP, pymdptoolbox's (P, R), a
        pandas table of transitions, a file's path, an RDDL (domain, instance), or a dict as the API takes it. fields
        add to or override its own: name, horizon, discount, states, actions, initial, end_states, terminal_rewards,
        axes, columns, features and layout. With kind="log", a table's rows are observed steps.
        """
        model = Model(self._transport, self._transport.json(upload_request(source, fields)))
        if isinstance(source, Definition):
            model.variables, model.controls = source.variables, source.controls
        return model

    def model(self, model_id: str) -> Model:
        """Returns a model that is already stored."""
        return Model(self._transport, self._transport.json(Request("GET", path("models", model_id))))

    def job(self, job_id: str) -> Result:
        """Waits for an earlier job, and returns its result: for a cancelled one, the best that it had found."""
        return self._with_model(self._follow(self._transport.json(Request("GET", path("jobs", job_id)))))

    def load(self, file: FilePath) -> Result:
        """Adds the job that `Result.save` wrote, under a new id."""
        source = Path(file).expanduser()
        source.open("rb").close()  # so that a wrong path raises as usual
        return self._import(source)

    def _import(self, file: Path | bytes) -> Result:
        result = self._with_model(self._transport.json(Request("POST", path("jobs", "import"), file)))
        result.model._hold = result._hold  # an imported model lasts as long as its job
        return result

    def _with_model(self, job: dict[str, Any]) -> Result:
        info = self._find("models", job["model_id"]) or {"id": job["model_id"], "notices": []}  # a job outlives it
        return self._result(job, Model(self._transport, info))

    def _find(self, kind: str, its_id: str) -> Any:
        """Returns the description of one of the "models" or "jobs", or None."""
        try:
            return self._transport.json(Request("GET", path(kind, its_id)))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    def solve(self, model: Any, **options: Any) -> Result:
        """Finds a policy for a Model, or for anything that `upload` takes.

        The options are a job's fields, such as discount, horizon, inference, lambda_, temperature, criterion,
        tolerance, time_limit_ms, rewards, weights, constraints, tradeoff and warm_start (a Result), and those of
        `upload`.
        """
        return self._run("solve", model, options)

    def compare(self, model: Any, **options: Any) -> Result:
        """Solves with every kind of inference, to set what each promises beside what it earns."""
        return self._run("compare", model, options)

    def evaluate(self, model: Any, policy: Any = None, *, posterior: bool = False, **options: Any) -> Result:
        """Works out what a policy earns, and its variational bounds.

        policy is a Result, an action for each state, probabilities by state and action, "random" or "noop".
        On a factored model it may be a function of the state variables, or a dict of them by action variable.
        If model is the file of a saved job, it defaults to that job.
        With posterior, a Result's posterior is used instead of its policy.
        """
        if posterior:
            if not isinstance(policy, Result):
                raise ValueError("posterior needs a Result as the policy")
            policy = {"job_id": policy.id, "posterior": True}
        elif policy is None and (policy := self._saved_job(model, options)):
            model = policy.model
        return self._run("evaluate", model, {**options, "policy": policy})

    def simulate(self, model: Any, policy: Any = None, **options: Any) -> Result:
        """Plays episodes with a policy, given as for `evaluate`, or else with the one that the options solve for.

        With record=True it keeps their steps, and `to_pandas("episodes")` gives them as a log.
        """
        if policy is None and (policy := self._saved_job(model, options)):
            model = policy.model
        elif policy is None:
            policy = self._run("solve", model, {**options, "record": None})
            model, options = policy.model, {k: v for k, v in options.items() if k not in (*MODEL_FIELDS, *_SOLVE_ONLY)}
        return self._run("simulate", model, {**options, "policy": policy})

    def _saved_job(self, source: Any, options: Mapping[str, Any]) -> Result | None:
        """Loads the job in a model's file, if it holds one. An upload refuses options that would change the model."""
        if not is_saved(source) or options.keys() & MODEL_FIELDS:
            return None
        try:
            return self.load(source)
        except Refused as refusal:
            if refusal.code != "solve_first":
                raise
            return None

    def fit(self, model: Any, observations: Any = None, **options: Any) -> Result:
        """Finds the weights of a model's features under which the maxent policy makes observed choices most likely.

        observations is a table or a dict with the columns state and action, and optionally count and t; or a log, as a
        Model or a file's path. By default it is the model's own log. The option weights holds some of them fixed.
        For a factored model the table may have a column for each state and action variable.
        """
        if isinstance(observations, str | os.PathLike):
            log = self.upload(observations, kind="log")
            try:
                return self._run("fit", model, {**options, "observations": {"model_id": log.id}})
            finally:
                with contextlib.suppress(Error):
                    log.delete()
        if isinstance(observations, Model):
            observations = {"model_id": observations.id}
        return self._run("fit", model, {**options, "observations": observations})

    def bind(self, name: str, job: Result | str, *, force: bool = False, if_version: int | None = None) -> Policy:
        """Points a name at a job's policy. A Result from elsewhere, such as `inferplan.solve`, is imported first.

        Without force, a policy is refused if it lacks a state or a step that the name takes now. With if_version,
        the name must be at that version, or for 0 not be in use.
        """
        if isinstance(job, Result) and job._transport is not self._transport and not self._find("jobs", job.id):
            with tempfile.TemporaryDirectory() as folder:
                job.save(file := Path(folder, "job"))
                job = self.load(file)
        body = to_json({"job_id": job.id if isinstance(job, Result) else job, "force": force}).encode()
        request = Request("PUT", path("policies", name), body, headers=expecting(if_version))
        return Policy(self._transport, self._transport.json(request))

    def rollback(self, name: str, to: int = 0, *, force: bool = False, if_version: int | None = None) -> Policy:
        """Points a name at the job of an earlier version: by default, the one that its present binding replaced."""
        request = post(path("policies", name, "rollback"), {"version": to, "force": force})
        # With a version, a request that is sent again cannot go back twice.
        version = self.policy(name).version if if_version is None else if_version
        request.headers = {**request.headers, "If-Match": f'"{version}"'}
        return Policy(self._transport, self._transport.json(request))

    def policy(self, name: str) -> Policy:
        """Returns a name that is already bound."""
        return Policy(self._transport, self._transport.json(Request("GET", path("policies", name))))

    def policies(self, *, labels: Mapping[str, str | None] | None = None) -> list[Policy]:
        """Lists the names whose jobs have some labels. A label of None may have any value."""
        found = listing(self._transport, path("policies"), label=selector(labels))
        return [Policy(self._transport, info) for info in found]

    def jobs(self, *, labels: Mapping[str, str | None] | None = None, **filters: str) -> Iterator[dict[str, Any]]:
        """Yields jobs as the API lists them, newest first. The other filters are status and model_id."""
        return listing(self._transport, path("jobs"), label=selector(labels), **filters)

    def storage(self) -> dict[str, Any]:
        """Returns the counts and sizes of what is stored."""
        return dict(self._transport.json(Request("GET", path("storage"))))

    def prune(
        self, what: str, *, older_than: str, labels: Mapping[str, str | None] | None = None, **options: Any
    ) -> dict[str, Any]:
        """Deletes the "jobs", "models" or "all" older than an age such as "30d", except those that are in use.

        The options are dry_run, status, model_id and rollbacks. The answer says what went, and why the rest stayed.
        """
        body = {"what": what, "older_than": older_than, "label": selector(labels), **options}
        return dict(self._transport.json(post(path("storage", "prune"), body)))

    def _run(self, task: str, model: Any, options: dict[str, Any]) -> Result:
        fields = {name.removesuffix("_"): value for name, value in options.items() if value is not None}
        own = {name: fields.pop(name) for name in MODEL_FIELDS if name in fields}
        if isinstance(fields.get("warm_start"), Result):
            fields["warm_start"] = fields["warm_start"].id
        if isinstance(model, Model) and own:
            raise ValueError(f"{', '.join(own)}: a stored model cannot change; give this to upload")
        stored = model if isinstance(model, Model) else self.upload(model, **own)
        try:
            if "policy" in fields:
                fields["policy"] = as_given(fields["policy"], stored)
            if is_frame(frame := fields.get("observations")):
                fields["observations"] = (
                    listed_choices(frame)
                    if stored.is_tabular
                    else factored_choices(frame, [*stored.variables], [*stored.controls])
                )
            job = self._submit({"model_id": stored.id, "task": task, **fields})
        except Exception:
            if stored is not model:  # nobody else knows its id
                with contextlib.suppress(Error):
                    stored.delete()
            raise
        result = self._result(job, stored)
        asked = {"time_limit": "time_limit_ms", "iteration_limit": "max_iterations"}.get(result.stop) in fields
        if result.stop != "converged" and (stored.is_tabular or "v" in result.tables) and not asked:
            detail = job["result"].get("detail") or f"the optimum is between {result.lower} and {result.upper}"
            warnings.warn(f"the job stopped as {result.stop}: {detail}", UnfinishedWarning, stacklevel=3)
        return result

    def _submit(self, body: dict[str, Any]) -> dict[str, Any]:
        """Runs a job to its end. An interrupt cancels it."""
        headers = {"Content-Type": "application/json", "Idempotency-Key": os.urandom(16).hex()}
        request = Request("POST", path("jobs"), job_to_json(body).encode(), {"wait": _WAIT_BEFORE_PROGRESS}, headers)
        job = None
        try:
            job = self._transport.json(request)
            return self._follow(job)
        except KeyboardInterrupt:
            with contextlib.suppress(Error):
                # If the answer had not come, the same key finds the job.
                job = job or self._transport.json(dataclasses.replace(request, query={}, retried=False))
                self._transport.json(Request("POST", path("jobs", job["id"], "cancel")))
                print(f"Cancelled. {self._transport.keep_cancelled(job)} has its best result so far.", file=sys.stderr)
            raise

    def _follow(self, job: dict[str, Any]) -> dict[str, Any]:
        line = ProgressLine()
        try:
            while job["status"] in ("queued", "running"):
                if shown := is_watched() if self.progress is None else self.progress:
                    line.show(job)
                wait = _WAIT_WITH_PROGRESS if shown else _WAIT_QUIETLY
                job = self._transport.json(Request("GET", path("jobs", job["id"]), query={"wait": wait}))
        finally:
            line.clear()
        return job

    def _result(self, job: dict[str, Any], model: Model) -> Result:
        if job["result"] is None:
            self._transport.hold(path("jobs", job["id"]))  # for no longer than this line, as nobody else will
            raise JobFailed(job["error"] or f"job {job['id']} was {job['status']} before it had a result")
        return Result(self._transport, job, model)
