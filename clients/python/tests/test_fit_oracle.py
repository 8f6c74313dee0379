"""Fits the greenhouse beside a likelihood that is written out in NumPy and climbed by SciPy."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import logsumexp

import inferplan

FOLDER = Path(__file__).resolve().parents[3] / "examples/rddl/greenhouse"
MOIST = np.array(list(itertools.product((0, 1), repeat=4)))  # a state is 4 * its row here, plus the gardener's bed
ACTIONS: list[dict[str, bool]] = [{}, {"walk-left": True}, {"walk-right": True}, {"water": True}]
TEMPERATURE = 1.5


def greenhouse() -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Returns P, R and the features water and moist."""
    P, R, features = np.zeros((64, 4, 16, 4)), np.zeros((64, 4)), np.zeros((64, 4, 2))
    for s, a in np.ndindex(64, 4):
        moist, bed = MOIST[s // 4], s % 4
        stays = moist * (1 - 0.3 / (1 + np.convolve(moist, [1, 0, 1], "same")))
        if a == 3:
            stays[bed] = max(0.9, moist[bed])
        P[s, a, :, np.clip(bed + [0, -1, 1, 0][a], 0, 3)] = np.where(MOIST, stays, 1 - stays).prod(1)
        R[s, a], features[s, a] = moist @ [1, 1, 1, 3] - 0.25 * (a == 3), (a == 3, moist.sum())
    return P.reshape(64, 4, 64), R, features


@pytest.mark.parametrize(("horizon", "discount"), [(20, 1.0), (6, 0.8), ("infinite", 0.9)])
def test_a_factored_fit_is_the_most_likely(horizon: Any, discount: float) -> None:
    P, R, features = greenhouse()
    steps = 1 if horizon == "infinite" else horizon

    def log_policy(weights: Any) -> NDArray[Any]:
        v, by_step = np.zeros(64), []
        for _ in range(250 if horizon == "infinite" else horizon):
            q = (R + features @ weights + discount * P @ v) / TEMPERATURE
            v = TEMPERATURE * np.logaddexp.reduce(q, axis=1)
            by_step.append(q)
        first = np.array(by_step[::-1][:steps])
        return np.asarray(first - logsumexp(first, axis=2, keepdims=True))

    rng = np.random.default_rng(0)
    t, s = rng.integers(steps, size=2000), rng.integers(64, size=2000)
    a = (log_policy([-1, -0.5])[t, s] + rng.gumbel(size=(2000, 4))).argmax(1)

    def scores(weights: Any) -> NDArray[Any]:
        rises = [log_policy(weights + h) - log_policy(weights - h) for h in 1e-4 * np.eye(2)]
        return np.array([rise[t, s, a] for rise in rises]) / 2e-4

    best = minimize(lambda w: -log_policy(w)[t, s, a].sum(), np.zeros(2), jac=lambda w: -scores(w).sum(1), tol=1e-4)
    information = {
        "hessian": np.array([scores(best.x - h) - scores(best.x + h) for h in 1e-3 * np.eye(2)]).sum(2) / 2e-3,
        "bhhh": scores(best.x) @ scores(best.x).T,
    }
    states = [
        {f"moist(b{b + 1})": bool(MOIST[i // 4, b]) for b in range(4)}
        | {f"gardener-at(b{b + 1})": b == i % 4 for b in range(4)}
        for i in s.tolist()
    ]
    observations = {"state": states, "action": [ACTIONS[i] for i in a], "t": t.tolist()}
    model = inferplan.upload((FOLDER / "domain.rddl", FOLDER / "instance.rddl"), features=["water", "moist"])
    for stderr, matrix in information.items():
        fitted = inferplan.fit(
            model, observations, horizon=horizon, discount=discount, temperature=TEMPERATURE, stderr=stderr
        )
        assert fitted.log_likelihood == pytest.approx(-best.fun, abs=1e-5)
        assert [fitted.weights[name] for name in ("water", "moist")] == pytest.approx(best.x, abs=1e-5)
        errors = [fitted.weights_stderr[name] for name in ("water", "moist")]
        assert errors == pytest.approx(np.sqrt(np.linalg.inv(matrix).diagonal()), rel=2e-3)
