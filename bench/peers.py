"""Times tabular solves beside QuantEcon and NumPy, in one run.

Ours is the wall time from a DiscreteDP in hand to V in hand, with no server. With --stored it is from submitting a job
over HTTP, on a model that a server with default settings already has. A peer's is one call in this process, compiled
and with its model built. Each figure is a median, and the discount changes a little each time, so that no cache helps.
Every answer must be within 1e-5, relative to max(1, |V|), of the first peer's. "First" is our first solve of the model.
"Passes" is our time over that of reading the model's arrays once on all cores.
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from quantecon.markov import DiscreteDP, backward_induction

import models
from harness import ROOT, Server, build, header, median_seconds, row, running, timed
from models import Array, Builder, Model

sys.path.insert(0, str(ROOT / "clients/python/src"))
import inferplan

Solver = Callable[[float], Array]


@dataclass
class Workload:
    builder: Builder
    states: int
    horizon: int | None
    discount: float = 1
    inference: str = "planning"
    methods: tuple[str, ...] = ("pi", "mpi")  # QuantEcon's methods that end in reasonable time with no horizon


MPI = ("mpi",)
CORE = {
    "random-finite": Workload(models.garnet, 100_000, 50),
    "random-maxent": Workload(models.garnet, 100_000, 50, inference="maxent"),
    "random-marginal": Workload(models.garnet, 100_000, 50, inference="marginal"),
    "grid-finite": Workload(models.grid, 250_000, 100),
    "small-finite": Workload(models.garnet, 2_000, 200),
    "random-discounted": Workload(models.garnet, 100_000, None, 0.99, methods=MPI),
    "grid-discounted": Workload(models.grid, 90_000, None, 0.999, methods=MPI),
    "inventory-discounted": Workload(models.inventory, 300, None, 0.99),
    "queue-discounted": Workload(models.queue, 100_000, None, 0.9999, methods=("pi",)),
}
WIDE = {
    "dense-finite": Workload(models.dense, 1_000, 50),
    "dense-discounted": Workload(models.dense, 1_000, None, 0.99),
    "one-action-finite": Workload(models.one_action, 500_000, 50),
    "one-action-discounted": Workload(models.one_action, 500_000, None, 0.99, methods=MPI),
    "many-actions-finite": Workload(models.many_actions, 500, 50),
    "many-actions-discounted": Workload(models.many_actions, 500, None, 0.99),
    "uneven-finite": Workload(models.uneven, 50_000, 50),
    "uneven-discounted": Workload(models.uneven, 50_000, None, 0.99, methods=MPI),
    "deterministic-finite": Workload(models.deterministic, 200_000, 50),
    "deterministic-discounted": Workload(models.deterministic, 200_000, None, 0.99, methods=MPI),
    "tiny-discounted": Workload(models.garnet, 100, None, 0.99),
    "long-horizon": Workload(models.queue, 2_000, 10_000),
    "rows-by-step": Workload(models.rows_by_step, 5_000, models.STEPS),
    "outcome-rewards": Workload(models.outcome_rewards, 50_000, 50),
    "grid-maxent": Workload(models.grid, 90_000, 100, inference="maxent"),
}


def soft_numpy(m: Model, w: Workload, discount: float) -> Array:
    """The backward messages and the policy's real expected return, as a careful NumPy user writes them."""
    S = m.P.shape[1]
    v, earned = np.zeros(S), np.zeros(S)
    for _ in range(w.horizon or 0):
        x = discount * v
        ahead = m.P @ x if w.inference == "maxent" else np.log(m.P @ np.exp(x - x.max())) + x.max()
        q = (m.R + ahead).reshape(S, -1)
        top = q.max(1)
        weight = np.exp(q - top[:, None])
        total = weight.sum(1)
        v = top + np.log(total)
        earned = np.einsum("sa,sa->s", weight, (m.R + m.P @ (discount * earned)).reshape(S, -1)) / total
    return v


def quantecon(steps: list[DiscreteDP], w: Workload, method: str, discount: float) -> Array:
    for dp in steps:
        dp.beta = discount
    if len(steps) > 1:
        v = np.zeros(dp.num_states)
        for dp in reversed(steps):
            v = dp.bellman_operator(v)
    elif w.horizon:
        v = backward_induction(dp, w.horizon)[0][0]
    else:
        v = dp.solve(method, epsilon=1e-6, max_iter=10**6).v
    return np.asarray(v)


def peers(m: Model, w: Workload) -> dict[str, Solver]:
    if w.inference != "planning":
        return {"NumPy": partial(soft_numpy, m, w)}
    steps = [DiscreteDP(step.R, step.P, 0.5, step.state, step.action) for step in m.by_step or [m]]
    methods = ("",) if w.horizon else w.methods
    return {f"QuantEcon {method.upper()}".strip(): partial(quantecon, steps, w, method) for method in methods}


def streaming_seconds(size: int) -> float:
    parts = np.array_split(np.ones(size // 8, np.int64), os.cpu_count() or 1)
    with ThreadPoolExecutor() as pool:
        return median_seconds(lambda: list(pool.map(np.max, parts)), 9)


def ours_alone(m: Model, w: Workload) -> tuple[dict[str, Any], Solver]:
    """Returns the model's description, and a solver that hands the whole model over each time."""
    source = {"transitions": m.columns} if m.columns else DiscreteDP(m.R, m.P, 0.5, m.state, m.action)

    def solve(discount: float) -> Array:
        result = inferplan.solve(source, inference=w.inference, horizon=w.horizon or "infinite", discount=discount)
        return result.table("v", t=0 if w.horizon else None)

    return inferplan.upload(source).info, solve


def ours_stored(server: Server, m: Model, w: Workload) -> tuple[dict[str, Any], Solver]:
    stored = server.upload(m.npz())
    request = {"model_id": stored["id"], "inference": w.inference, "horizon": w.horizon or "infinite"}
    return stored, lambda discount: server.values(server.job(request | {"discount": discount}))


def measure(server: Server | None, name: str, args: argparse.Namespace) -> float:
    """Prints one workload's row, and returns the fastest peer's time over ours."""
    w = (CORE | WIDE)[name]
    for warm in peers(w.builder(np.random.default_rng(0), 30), w).values():
        warm(0.9)
    m = w.builder(np.random.default_rng(args.seed), int(w.states * args.scale))
    stored, solver = ours_stored(server, m, w) if server else ours_alone(m, w)
    solvers = peers(m, w) | {"ours": solver}
    seconds: dict[str, list[float]] = {who: [] for who in solvers}
    for repeat in range(args.repeats):
        answers = {who: timed(partial(solve, w.discount - 1e-7 * repeat)) for who, solve in solvers.items()}
        reference = next(iter(answers.values()))[1]
        for who, (elapsed, v) in answers.items():
            if not np.all(abs(v - reference) <= 1e-5 * np.maximum(1, abs(reference))):
                raise SystemExit(f"{name}: {who} disagrees with the reference")
            seconds[who].append(elapsed)
    first = seconds["ours"][0]
    ours = statistics.median(seconds.pop("ours"))
    best, peer = min((statistics.median(times), who) for who, times in seconds.items())
    passes = ours / streaming_seconds(stored["bytes"])
    row(name, f"{stored['outcomes']:,}", peer, 1e3 * best, 1e3 * ours, best / ours, 1e3 * first, passes)
    return best / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="some of: " + ", ".join(CORE | WIDE))
    parser.add_argument("--wide", action="store_true", help="the other shapes, instead of the first nine")
    parser.add_argument("--stored", action="store_true", help="solve a stored model on a server")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of states")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    header("Workload", "Outcomes", "Fastest peer", "Peer, ms", "Ours, ms", "Ratio", "First, ms", "Passes")
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder, server = Path(name), None
        if args.stored:
            server = stack.enter_context(running(build("server", folder), folder / "data"))
        else:
            os.environ["INFERPLAN_PROGRAM"] = str(build("inferplan", folder))
            inferplan.local.progress = False
        ratios = [measure(server, name, args) for name in args.names or (WIDE if args.wide else CORE)]
    print(f"lowest ratio {min(ratios):.1f}, geometric mean {statistics.geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    main()
