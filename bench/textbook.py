"""Times problems with no horizon from the textbooks, beside short programs that prove nothing.

Ours is the median wall time of a default job over HTTP, on a model just uploaded. The peers are SciPy's policy
iteration, NumPy's value iteration and QuantEcon's modified policy iteration. Each is stopped once it is slower than
another, and counts only if its value is within 1e-5 of ours, which is proven. With --sizes, only ours is timed, on
sizes that grow in small steps.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from quantecon.markov import DiscreteDP
from scipy.sparse.linalg import splu

import models
import textbook_models as textbook
from harness import Server, build, header, row, running, timed
from models import Array, Builder, Model

Job = dict[str, Any]
AVERAGE: Job = {"criterion": "average"}
PATIENCE = 20  # seconds, after which no peer is waited for
WORKLOADS: dict[str, tuple[Builder, int, Job]] = {
    "replacement": (textbook.replacement, 20_000, {"discount": 0.9999}),
    "replacement-average": (textbook.replacement, 20_000, AVERAGE),
    "stopping": (textbook.stopping, 20_000, {"discount": 0.9999}),
    "secretary": (textbook.secretary, 20_000, {}),
    "gambler": (textbook.gambler, 4_000, {}),
    "seasonal": (textbook.seasonal, 10_000, {"discount": 0.999}),
    "seasonal-average": (textbook.seasonal, 10_000, AVERAGE),
    "admission-average": (textbook.admission, 40_000, AVERAGE),
    "cube": (textbook.cube, 64_000, {"discount": 0.999}),
    "cube-total": (textbook.cube, 64_000, {}),
    "savings": (textbook.savings, 14_000, {"discount": 0.96}),
}
SWEPT_TOO: dict[str, tuple[Builder, int, Job]] = {
    "tandem-average": (textbook.tandem, 60_000, AVERAGE),
    "river": (textbook.river, 30_000, {"discount": 0.999}),
    "river-average": (textbook.river, 30_000, AVERAGE),
    "regimes-average": (textbook.regimes, 20_000, AVERAGE),
    "grid": (models.grid, 90_000, {"discount": 0.999}),
    "queue": (models.queue, 100_000, {"discount": 0.9999}),
    "random": (models.garnet, 50_000, {"discount": 0.99}),
}


def best_by_state(m: Model) -> tuple[Array, Callable[[Array], Array]]:
    """Returns the states that have pairs, and what takes the greatest of each one's."""
    first = np.flatnonzero(np.diff(m.state, prepend=-1))
    return m.state[first], lambda q: np.maximum.reduceat(q, first)


def value_iteration(m: Model, job: Job, deadline: float) -> float:
    (live, best), v, discount = best_by_state(m), np.zeros(m.P.shape[1]), job.get("discount", 1)
    while time.perf_counter() < deadline:
        change = best(m.R + m.P @ (discount * v)) - v[live]
        v[live] += change * (0.9 if job == AVERAGE else 1)  # a part step, for periodic models
        if job == AVERAGE and np.ptp(change) < 1e-6:
            return float(change[0])
        if discount < 1 and np.ptp(change) < 1e-6 * (1 - discount):
            return float(v[0] + change[0] * discount / (1 - discount))
        if not job and abs(change).max() < 1e-9:
            return float(v[0])
    return np.nan


def policy_iteration(m: Model, job: Job, deadline: float) -> float:
    """Under the average criterion, the gain takes the place of the first state's bias."""
    (live, best), discount = best_by_state(m), job.get("discount", 1 - 1e-12 * (not job))
    P, place = m.P[:, live], np.searchsorted(live, m.state)
    q, chosen = m.R, None
    while time.perf_counter() < deadline:
        top = best(q)
        greedy = np.zeros(len(live), int)
        greedy[place[q == top[place]]] = np.flatnonzero(q == top[place])
        better = np.ones(len(live), bool) if chosen is None else top > q[chosen] + 1e-9 * abs(top)
        chosen = np.where(better, greedy, greedy if chosen is None else chosen)
        system = (sp.identity(len(live)) - discount * P[chosen]).tocsc()
        if job == AVERAGE:
            system = sp.hstack([np.ones((len(live), 1)), system[:, 1:]], "csc")
        try:
            v = splu(system).solve(m.R[chosen])
        except RuntimeError:  # a policy with several recurrent classes
            break
        q = m.R + P @ (discount * (np.r_[0, v[1:]] if job == AVERAGE else v))
        if not np.any(best(q) > q[chosen] + 1e-9 * abs(q[chosen])):
            return float(v[0])
    return np.nan


def modified_policy_iteration(dp: DiscreteDP, deadline: float) -> float:
    v = None
    while time.perf_counter() < deadline:
        result = dp.modified_policy_iteration(v_init=v, epsilon=1e-6, max_iter=50)
        if result.num_iter < 50:
            return float(result.v[0])
        v = result.v
    return np.nan


def fastest_peer(m: Model, job: Job, value: float) -> tuple[float, str]:
    peers = {"NumPy VI": partial(value_iteration, m, job), "SciPy PI": partial(policy_iteration, m, job)}
    if "discount" in job:
        dp = DiscreteDP(m.R, m.P, job["discount"], m.state, m.action)
        dp.modified_policy_iteration(max_iter=1)  # compiles
        peers = {"QuantEcon MPI": partial(modified_policy_iteration, dp)} | peers
    if m.P.shape[1] > 50_000 and m.P.nnz > 30 * m.P.shape[1]:
        del peers["SciPy PI"]  # one factorisation takes minutes, and cannot be stopped
    fastest = (float(PATIENCE), "none in time")
    for patience in (1, PATIENCE):
        for name, solve in peers.items():
            seconds, answer = timed(partial(solve, time.perf_counter() + min(patience, fastest[0])))
            if abs(answer - value) <= 1e-5 * abs(value):
                fastest = min(fastest, (seconds, name))
        if fastest[0] < patience:
            break
    return fastest


def ours(server: Server, m: Model, job: Job, repeats: int) -> tuple[float, float]:
    """Returns the seconds, and the value of the first state."""
    body = replace(m, columns=m.arrays() | {"initial": np.array(0), "shape": np.array(m.P.shape)}).npz()
    times = []
    for _ in range(repeats):
        model = server.upload(body)["id"]
        seconds, done = timed(partial(server.job, job | {"model_id": model}))
        if done["result"]["stop"] != "converged":
            raise SystemExit(f"not solved: {done['result']}")
        times.append(seconds)
        for path in (f"/v1/jobs/{done['id']}", f"/v1/models/{model}"):
            server.raw("DELETE", path)
    return statistics.median(times), done["result"]["value"]


def compare(server: Server, args: argparse.Namespace) -> None:
    header("Model", "Outcomes", "Fastest peer", "Peer, ms", "Ours, ms", "Ratio", "Ours, shuffled, ms", "Ratio")
    for name in args.names or WORKLOADS:
        (builder, states, job), rng = (WORKLOADS | SWEPT_TOO)[name], np.random.default_rng(args.seed)
        m = builder(rng, int(states * args.scale))
        seconds, value = ours(server, m, job, args.repeats)
        peer_seconds, peer = fastest_peer(m, job, value)
        mixed = textbook.shuffled(rng, m)
        mixed_seconds = ours(server, mixed, job, args.repeats)[0]
        mixed_ratio = fastest_peer(mixed, job, value)[0] / mixed_seconds
        times = (1e3 * peer_seconds, 1e3 * seconds, peer_seconds / seconds, 1e3 * mixed_seconds, mixed_ratio)
        row(name, f"{m.P.nnz:,}", peer, *times)


def sweep_sizes(server: Server, args: argparse.Namespace) -> None:
    steps = 5  # to each tenfold
    scales = args.scale * np.logspace(-1.6, 0.4, 2 * steps + 1)
    header("Model", "Most states", *(f"{scale / scales[-1]:.2g} of it, ms" for scale in scales), "Worst tenfold")
    for name in args.names or WORKLOADS | SWEPT_TOO:
        builder, states, job = (WORKLOADS | SWEPT_TOO)[name]
        built = (builder(np.random.default_rng(args.seed), int(states * scale)) for scale in scales)
        ms = np.array([1e3 * ours(server, m, job, args.repeats)[0] for m in built])
        row(name, f"{int(states * scales[-1]):,}", *ms, max(ms[steps:] / ms[:-steps]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="some of: " + ", ".join(WORKLOADS | SWEPT_TOO))
    parser.add_argument("--sizes", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of states")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with (
        tempfile.TemporaryDirectory() as folder,
        running(build("server", Path(folder)), Path(folder, "data")) as server,
    ):
        (sweep_sizes if args.sizes else compare)(server, args)


if __name__ == "__main__":
    main()
