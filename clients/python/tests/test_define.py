"""Models of functions, against plain NumPy."""

import itertools
import math
import pickle
from copy import deepcopy
from fractions import Fraction
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import inferplan

DEMAND = {0: 0.2, 1: 0.5, 2: 0.3}


def shop(**changes: Any) -> inferplan.Definition:
    parts: dict[str, Any] = {
        "states": {"stock": range(8), "ordered": range(4)},
        "actions": {"order": range(4)},
        "shocks": {"demand": DEMAND},
        "next": {
            "stock": lambda stock, ordered, demand: np.minimum(np.maximum(stock - demand, 0) + ordered, 7),
            "ordered": lambda order: order,
        },
        "reward": lambda stock, order, demand: 4 * np.minimum(stock, demand) - order - 0.1 * stock,
    }
    return inferplan.define(**parts | changes)


def shop_arrays() -> tuple[Any, Any]:
    p, r = np.zeros((8, 4, 4, 8, 4)), np.zeros((8, 4, 4))
    for stock, ordered, order, (demand, chance) in itertools.product(range(8), range(4), range(4), DEMAND.items()):
        p[stock, ordered, order, min(max(stock - demand, 0) + ordered, 7), order] += chance
        r[stock, ordered, order] += chance * (4 * min(stock, demand) - order - 0.1 * stock)
    return p.reshape(32, 4, 32), r.reshape(32, 4)


def optimal_q(p: Any, r: Any, discount: float) -> Any:
    q = r
    for _ in range(400):
        q = r + discount * p @ q.max(1)
    return q


def test_tables_have_the_variables_as_axes(client: inferplan.Client) -> None:
    p, r = shop_arrays()
    q = optimal_q(p, r, 0.9)
    result = client.solve(shop(), discount=0.9)
    assert result.job["result"]["exact"]
    assert result.v == pytest.approx(q.max(1).reshape(8, 4), abs=1e-6)
    assert result.lower <= q.max(1).mean() <= result.upper
    assert np.array_equal(result.action, q.argmax(1).reshape(8, 4))
    visits = np.linalg.solve(np.eye(32) - 0.9 * p[range(32), q.argmax(1)].T, np.full(32, 1 / 32))
    assert result.occupancy.ravel() == pytest.approx(visits, abs=1e-9)
    assert result.act(stock=1, ordered=0) == result.act({"stock": 1, "ordered": 0}) == q[4].argmax()
    frame = result.to_pandas()
    assert list(frame) == ["stock", "ordered", "v", "action", "occupancy"]
    assert frame.iloc[6].tolist() == pytest.approx([1, 2, q[6].max(), q[6].argmax(), visits[6]], abs=1e-6)
    assert result.q.reshape(32, 4) == pytest.approx(q, abs=1e-6)
    assert result.act(result.states) == [result.actions[a] for a in result.policy.argmax(2).ravel().tolist()]
    assert "value" in result._repr_html_()
    result.model.delete()
    assert client.job(result.id).to_pandas().astype(float).equals(frame.astype(float))


def test_a_horizon_a_start_and_a_terminal_reward() -> None:
    p, r = shop_arrays()
    v = np.repeat(np.arange(8.0), 4)
    for _ in range(3):
        v = (r + p @ v).max(1)
    model = shop(terminal_reward=lambda stock: stock, initial={"stock": 2}, horizon=3)
    result = inferplan.solve(pickle.loads(pickle.dumps(model)))
    assert result.v.shape == (4, 8, 4)
    assert result.value == pytest.approx(v[8:12].mean())
    assert len(result.to_pandas()) == 3 * len(result.to_pandas(t=1)) == 96
    assert result.act(stock=2, ordered=1, t=2) == result.action[2, 2, 1]
    assert inferplan.solve(model, initial={"stock": {0: 0.5, 1: 0.5}, "ordered": 0}).value == pytest.approx(
        v[[0, 4]].mean()
    )


def test_a_rule_is_evaluated_and_simulated(client: inferplan.Client) -> None:
    def rule(stock: Any, ordered: Any) -> Any:
        return np.clip(4 - stock - ordered, 0, 3)

    p, r = shop_arrays()
    chosen = range(32), rule(*np.divmod(np.arange(32), 4))
    v = np.linalg.solve(np.eye(32) - 0.8 * p[chosen], r[chosen])
    stored = client.model(client.upload(shop(discount=0.8)).id)
    assert client.evaluate(stored, rule).v.ravel() == pytest.approx(v, abs=1e-6)
    played = client.simulate(stored, {"order": rule}, episodes=400)
    assert played.stderr
    assert played.mean == pytest.approx(v.mean(), abs=4 * played.stderr)
    with pytest.raises(inferplan.Refused, match="at stock = 0 it is 6, but the values run from 0 to 3"):
        client.evaluate(stored, lambda stock: 6 - stock)
    with pytest.raises(inferplan.JobFailed, match="at stock = 5, ordered = 0 it takes order = 3, which is not allowed"):
        client.evaluate(shop(allowed=lambda stock, order: stock + order < 8), lambda: 3, discount=0.8)


def test_names_truths_fractions_and_several_actions() -> None:
    model = inferplan.define(
        states={"mode": ["idle", "busy"], "broken": [False, True]},
        actions={"price": [0.5, 0.25], "crew": ["none", "repair"]},
        shocks={"sale": ([False, True], lambda sale, price: np.where(sale, 1 - price, price))},
        next={
            "mode": lambda sale, broken: np.where(sale & ~broken, "busy", "idle"),
            "broken": lambda broken, mode, crew: (broken | (mode == "busy")) & (crew == "none"),
        },
        reward=[lambda sale, price, broken: sale * price * ~broken, lambda crew: -0.1 * (crew == "repair")],
    )
    result = inferplan.solve(model, horizon=2)
    assert result.v[0] == pytest.approx(np.array([[0.5, 0.15], [0.4, 0.15]]))
    assert result.act(mode="idle", broken=True, t=0) == {"price": 0.5, "crew": "repair"}
    assert result.action["crew"][0].tolist() == [["none", "repair"], ["repair", "repair"]]
    assert list(result.to_pandas()) == ["t", "mode", "broken", "v", "price", "crew", "occupancy"]
    never = inferplan.evaluate(result.model, lambda broken: (np.where(broken, 0.25, 0.5), "none"), horizon=2)
    assert never.v[0] == pytest.approx(np.array([[0.5, 0], [0.25, 0]]))
    assert result.model.step({"mode": "busy", "broken": False}, {"price": 0.25, "crew": "none"}) == (
        0.1875,
        {"mode": [0.25, 0.75], "broken": [0, 1]},
    )


def cake(**changes: Any) -> inferplan.Definition:
    parts: dict[str, Any] = {
        "states": {"cake": np.linspace(0, 1, 11)},
        "actions": {"eaten": [0, 0.1, 0.25]},
        "next": {"cake": lambda cake, eaten: cake - eaten},
        "allowed": lambda cake, eaten: eaten <= cake,
        "reward": 0,
        "terminal_reward": lambda cake: -cake,
        "horizon": 1,
    }
    return inferplan.define(**parts | changes)


def test_values_off_the_grid_are_refused_or_split() -> None:
    with pytest.raises(inferplan.Refused, match=r"cake = 0\.3\d*, eaten = 0\.25 it is 0\.05\d*, which lies between"):
        inferplan.solve(cake())
    result = inferplan.solve(cake(split="cake"))
    assert result.v[0] == pytest.approx([0, 0, -0.1, *(0.25 - np.linspace(0.3, 1, 8))])
    assert result.act(cake=0.3, t=0) == result.action[0, 3] == 0.25
    with pytest.raises(inferplan.Refused, match=r"cake = 0, eaten = 0\.1 it is -0\.1, but the values run from 0 to 1"):
        inferplan.solve(cake(split="cake", allowed=()))
    unbounded = {"stock": lambda stock, demand: stock - demand, "ordered": lambda order: order}
    with pytest.raises(inferplan.Refused, match="stock = 0, order = 0, demand = 1 it is -1"):
        inferplan.solve(shop(next=unbounded, allowed=lambda stock, order: stock >= order))


def test_only_what_can_happen_counts() -> None:
    # Neither condition alone rules out the logarithm of 0, and no demand of 9 comes.
    model = shop(
        shocks={"demand": {**DEMAND, 9: 0}},
        allowed=[lambda stock, order: (stock > 0) | (order > 0), lambda stock, order: (stock > 0) | (order == 1)],
        reward=lambda stock, order, demand: np.sqrt(stock + order - 1) + np.sqrt(2 - demand),
    )
    assert inferplan.solve(model, horizon=1).v[0, 0, 0] == pytest.approx(0.2 * np.sqrt(2) + 0.5)
    with pytest.raises(inferplan.Refused, match="the reward at stock = 0, order = 0 is NaN"):
        inferplan.solve(shop(reward=lambda stock, order: np.sqrt(stock + order - 1)))


def test_a_definition_shares_no_array_with_its_user() -> None:
    pay = np.ones((8, 4))
    for reward in (lambda stock, order: pay, lambda stock, order: pay[:], lambda stock, order: pay + 0):
        model = shop(reward=reward, allowed=lambda stock, order: order <= stock)
        assert (pay == 1).all()
        pay[:] = 2
        assert inferplan.solve(model, horizon=1).value == pytest.approx(1)
        pay[:] = 1


def test_states_that_allow_no_action() -> None:
    result = inferplan.solve(
        shop(allowed=lambda stock, ordered, order: stock + ordered + order <= 8), criterion="average"
    )
    assert result.act(stock=7, ordered=3) is None
    assert np.isnan(result.action).sum() == 3
    assert result.value == pytest.approx(result.table("gain")[0, 0])
    assert result.occupancy.sum() == pytest.approx(1)
    with pytest.raises(inferplan.JobFailed, match="no action is allowed at stock = 7, ordered = 0, which can follow"):
        inferplan.solve(shop(allowed=lambda stock: stock < 7), discount=0.9)


@pytest.mark.parametrize(
    ("law", "mean", "square"),
    [
        (stats.poisson(5), 5, 30),
        (stats.randint(-2, 3), 0, 2),
        (stats.rv_discrete(values=([0.5, 2], [0.5, 0.5])), 1.25, 2.125),
        (stats.norm(1, 2), 1, 5),
        ((stats.expon(), 200), 1, 2),
    ],
)
def test_distributions_keep_their_moments(law: Any, mean: float, square: float) -> None:
    features = {"mean": lambda demand: demand, "square": lambda demand: demand**2}
    model = shop(shocks={"demand": law}, next={"stock": 0, "ordered": 0}, reward=0, features=features)
    totals = inferplan.solve(model, horizon=1).totals
    assert totals["mean"] == pytest.approx(mean, abs=1e-9)
    assert totals["square"] == pytest.approx(square, rel=0.011)


def test_features_are_weighed() -> None:
    p, r = shop_arrays()
    result = inferplan.solve(shop(features={"spend": lambda order: order}), discount=0.9, weights={"spend": -1.5})
    assert result.v.ravel() == pytest.approx(optimal_q(p, r - 1.5 * np.arange(4), 0.9).max(1), abs=1e-6)
    assert result.totals["spend"] == pytest.approx((result.occupancy * result.action).sum())


def test_a_budget_is_kept() -> None:
    model = inferplan.upload(shop(features={"spend": lambda order: order}, discount=0.9))
    result = inferplan.solve(model, constraints={"spend": {"max": 2}})
    p, r = shop_arrays()
    flow = np.kron(np.eye(32), np.ones(4)) - 0.9 * p.reshape(128, 32).T
    best = optimize.linprog(-r.ravel(), [np.tile(np.arange(4), 32)], [2], flow, np.full(32, 1 / 32))
    assert result.value == pytest.approx(-best.fun)
    assert inferplan.evaluate(model, result).totals["spend"] == pytest.approx(2)
    assert result.table("policy_by_state").shape == (8, 4, 4)
    curve = inferplan.solve(model, tradeoff="spend")
    assert inferplan.evaluate(model, curve).value == pytest.approx(curve.value)
    assert len(curve.to_pandas("tradeoff")) > 2


def test_a_model_too_large_to_solve_is_approximated() -> None:
    names = [f"lamp{i}" for i in range(40)]

    def reading(name: str, body: str) -> Any:
        return eval(f"lambda {name}, press, gust: {body}")

    model = inferplan.define(
        states=dict.fromkeys(names, (0, 1)),
        actions={"press": range(40)},
        shocks={"gust": {0: 0.9, 1: 0.1}},
        next={name: reading(name, f"({name} | (press == {i})) * (1 - gust)") for i, name in enumerate(names)},
        reward=[reading(name, name) for name in names],
    )
    result = inferplan.solve(model, horizon=3, time_limit_ms=1500)
    assert result.job["result"]["method"] == "search"
    assert result.upper
    assert result.upper >= 20 + 18.9 + 17.91
    assert result.act(dict.fromkeys(names, 1) | {"lamp7": 0}, t=0) in range(40)
    played = inferplan.simulate(result.model, lambda: 0, horizon=2, episodes=400)
    assert played.stderr
    assert played.mean == pytest.approx(20 + 0.9 * 20.5, abs=4 * played.stderr)
    with pytest.raises(inferplan.Refused, match=r"1\.1e\+12 states"):
        inferplan.solve(model, horizon=3, method="exact")


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"reward": lambda stok: stok}, "'stok' is not one of stock, ordered, order, demand"),
        ({"reward": lambda stock: max(stock, 1)}, "called with arrays"),
        ({"reward": lambda order: {0: 1}[order]}, "called with arrays"),
        ({"reward": lambda stock: np.max(stock - 2, 0)}, "one number for all"),
        ({"reward": lambda stock, demand=2: stock * demand}, "'demand' has a default"),
        ({"allowed": lambda stock, order: np.sqrt(stock - order - 1.0)}, "True or False, not nan"),
        ({"actions": {"order": ["none", 1]}}, "numbers or else of names"),
        ({"actions": {"order": [0, np.inf]}}, "must be finite"),
        ({"next": {"stock": 0, "ordered": pd.DataFrame(np.eye(4), [*"abcd"])}}, "labels are not its values"),
        ({"reward": lambda stock, order: np.arange(4)}, r"returned the shape \(4,\)"),
        ({"allowed": lambda demand: demand > 0}, "'demand' is not one of"),
        ({"next": {"stock": 0}}, "give 'ordered' a function"),
        ({"actions": {"stock": 2}}, "'stock' names more than one"),
    ],
)
def test_mistakes_are_named(changes: dict[str, Any], says: str) -> None:
    with pytest.raises(ValueError, match=says):
        shop(**changes)


def test_names_are_no_reward_and_a_mask_hides_no_number() -> None:
    with pytest.raises(TypeError, match="not names such as 'no'"):
        shop(allowed=lambda order: np.where(order > 0, "yes", "no"))
    with pytest.raises(inferplan.Refused, match="stock = 0 is NaN"):
        inferplan.solve(shop(reward=lambda stock: np.ma.log(stock)), discount=0.5)


def test_truths_add_as_pythons_do() -> None:
    model = inferplan.define(
        states={"a": [False, True], "b": [True, False]},
        actions={"wait": 1},
        next={"a": lambda a: a, "b": lambda b: ~b},
        reward=[lambda a, b: a + b, lambda a, b: 10 * (a - b), lambda a, b: 100 * sum([a, b]), lambda b: -b],
        initial={"a": {False: 0.25, True: 0.75}, "b": True},
    )
    result = inferplan.solve(model, horizon=1)
    assert result.v[0].tolist() == [[90, 0], [201, 111]]
    assert result.value == pytest.approx(0.25 * 90 + 0.75 * 201)
    assert result.act(a=True, b=False, t=0) == 0
    with pytest.raises(IndexError, match="a Boolean index is a mask"):
        inferplan.evaluate(result.model, lambda a: np.array([0, 0])[a], horizon=1)


def updated_in_place(a: Any, b: Any) -> Any:
    half, square, share, both = a, a, a, a > 1
    half //= 2
    square **= 2
    share /= b
    both &= b > 1
    return a + half + square + share + both


@pytest.mark.parametrize(
    "reward",
    [
        lambda a, b: (a > 1) + (b > 1),
        lambda a, b: (a > 1) - (b > 1),
        lambda a, b: (np.where(a > 1, a, b) > 1) * 1 - (0.5 * b > 1) + -(b > 1),
        lambda a, b: a**10 * b,
        lambda a, b: a**5 * b**5 + a,
        lambda a, b: a**-1 + (a * b) % 7,
        lambda a, b: (divmod(a, b)[0] > 0) + (divmod(a, b)[1] < 1),
        lambda a, b: round(a / 3) + b,
        updated_in_place,
    ],
)
def test_arithmetic_is_pythons(reward: Any) -> None:
    values, same = [1, 100], {"a": lambda a: a, "b": lambda b: b}
    model = inferplan.define(states={"a": values, "b": values}, actions={"x": [0]}, next=same, reward=reward)
    one_by_one = [[float(reward(Fraction(a), Fraction(b))) for b in values] for a in values]
    np.testing.assert_allclose(inferplan.solve(model, horizon=1).v[0], one_by_one, rtol=1e-14)


@pytest.mark.parametrize(
    "reward",
    [
        lambda a, b: 1 << abs(a),
        lambda a, b: (a << abs(b)) % 1_000_003 + (b >> abs(a)),
        lambda a, b: (3 ** abs(a) + b) % 7 + ((1 << abs(a)) - 1 & 5),
        lambda a, b: (a * 6364136223846793005 + b) % 2**32 + a * 10**20 // 10**19,
        lambda a, b: (2 ** abs(a) + b) - 2 ** abs(a) + (a**20 + 1 > a**20),
        lambda a, b: -(a**15) // b + ~a * (a % b) + (~(b**13) ^ a) % 11,
        lambda a, b: np.log(2 ** abs(a) * 0.5) + 1 / b**30 + np.minimum(a**200, 9),
        lambda a, b: (a > 1) * 100 * (b > 1) * 100 + ((a > 1) << 70) / 2**69,
    ],
)
def test_integers_are_pythons(reward: Any) -> None:
    values, same = [-70, -1, 3, 63, 64, 100], {"a": lambda a: a, "b": lambda b: b}
    model = inferplan.define(states={"a": values, "b": values}, actions={"x": [0]}, next=same, reward=reward)
    with mock.patch.object(np, "minimum", min):
        one_by_one = [[float(reward(a, b)) for b in values] for a in values]
    np.testing.assert_allclose(inferplan.solve(model, horizon=1).v[0], one_by_one, rtol=1e-14)


@pytest.mark.parametrize(
    "reward", [lambda n: 8 // n, lambda n: 8 + 5 % n, lambda n: divmod(8, n)[0], lambda n: (1 << n - 1) & 1 | 8]
)
def test_what_python_cannot_work_out_counts_only_where_allowed(reward: Any) -> None:
    parts: dict[str, Any] = {"states": {"x": 1}, "actions": {"n": 2}, "next": {"x": 0}, "reward": reward}
    assert inferplan.solve(inferplan.define(**parts, allowed=lambda n: n > 0), horizon=1).value == reward(1)
    with pytest.raises(inferplan.Error, match="n = 0"):
        inferplan.solve(inferplan.define(**parts), horizon=1)


def paid(values: list[Any], reward: Any) -> Any:
    model = inferplan.define(states={"s": values}, actions={"u": 2}, next={"s": lambda s: s}, reward=reward)
    return inferplan.solve(model, horizon=1).v[0].tolist()


@pytest.mark.parametrize(
    "cube",
    [
        lambda s: np.vectorize(lambda x: x**3 % 1009)(s),
        lambda s: np.vectorize(lambda x: range(1009)[x**3 % 1009])(s),
        lambda s: np.frompyfunc(pow, 2, 1)(s, 3),
        lambda s: np.prod(np.stack([s, s, s]), axis=0),
        lambda s: np.cumprod(np.stack([s, s, s]), axis=0)[-1],
        lambda s: np.stack([s * s] * 1010).sum(axis=0) * s,
        lambda s: np.diag(s) @ (s * s),
        lambda s: np.dot(np.diag(s), s * s),
        lambda s: math.prod([s, s, s]),
    ],
)
@pytest.mark.parametrize("values", [[2, 3], [-5, 2**31 - 1], [7, 2**40 + 1]])
def test_integers_stay_whole_in_numpys_functions(cube: Any, values: list[int]) -> None:
    assert paid(values, lambda s: cube(s) % 1009) == [s**3 % 1009 for s in values]


@pytest.mark.parametrize(
    "values", [[1, 2**60 + 1], [2**53, 2**53 + 1], [0.5, -(2**53) - 1], [2**70], np.array([2**63])]
)
def test_an_integer_that_a_float_would_round_is_refused(values: Any) -> None:
    with pytest.raises(ValueError, match=r"order: .* integers must be below 2\*\*53"):
        shop(actions={"order": values})


def test_the_largest_integer_is_an_action() -> None:
    model = inferplan.define(states={"s": 1}, actions={"u": [1, 2**53 - 1]}, next={"s": 0}, reward=lambda u: u > 1)
    assert repr(inferplan.solve(model, discount=0.5).act(s=0)) == repr(2**53 - 1)


def test_a_boolean_index_is_explained() -> None:
    cost = np.array([5, 9])
    for reward in (lambda s: cost[s], lambda s: cost[s] + s, lambda s, u: np.diag(cost)[s, u]):
        with pytest.raises((IndexError, ValueError), match=r"reward: .* COST\[1 \* flag\]"):
            paid([False, True], reward)
    assert paid([False, True], lambda s: cost[1 * s] + s) == [5, 10]
    assert paid([False, True], lambda s: np.array([9 if flag else 5 for flag in s])) == [5, 9]


def test_fractions_are_not_cut_short() -> None:
    def discounted(stock: Any, price: float = 3) -> Any:
        cost = price * stock
        cost[stock > 2] *= 0.5
        return cost

    with pytest.raises(ValueError, match=r"cannot hold 4\.5; begin with floats"):
        shop(reward=discounted)
    with pytest.raises(ValueError, match=r"cannot hold 0\.5; give np\.vectorize otypes"):
        shop(reward=lambda stock: -np.vectorize(lambda x: x / 2 if x else 0)(stock))
    model = inferplan.define(
        states={"stock": 4},
        actions={"wait": 1},
        next={"stock": 0},
        reward=lambda stock: discounted(stock, 3.0) + np.exp(stock > 2),
    )
    assert inferplan.solve(model, horizon=1).v[0] == pytest.approx([1, 4, 7, 4.5 + np.e], rel=1e-14)


def test_a_start_is_not_shared_with_its_caller() -> None:
    start = {0: 1.0, 1: 0.0}
    model = inferplan.define(states={"x": 2}, actions={"a": 1}, next={"x": 0}, reward=lambda x: x, initial={"x": start})
    start |= {0: 0.0, 1: 1.0}
    assert inferplan.solve(model, horizon=1).value == 0


@pytest.mark.parametrize("others", [{}, {"size": [1]}])
@pytest.mark.parametrize("truths", [[False, True], [True, False]])
def test_answers_have_the_truths_that_were_declared(
    truths: list[bool], others: dict[str, Any], client: inferplan.Client
) -> None:
    model = inferplan.define(
        states={"on": truths},
        actions={"go": truths, **others},
        next={"on": lambda go: go},
        reward=lambda on, go: 2 * on + (on != go),
    )
    named = client.bind("truths", inferplan.solve(model, discount=0.1), force=True)
    result = client.job(named.job_id)
    go, stay = (repr({"go": x, "size": 1} if others else x) for x in (True, False))
    assert repr(named.act(on=False)) == go
    named.delete()
    episodes = client.simulate(result.model, result, episodes=20, horizon=2, record=True).to_pandas("episodes")
    assert set(episodes["state"]) == {"on=false", "on=true"}
    assert repr(result.act(on=False)) == go
    assert repr(result.act([{"on": False}, {"on": True}])) == f"[{go}, {stay}]"
    weighed = result.weigh(on=False)
    assert [repr(weighed.action), *(repr(each["action"]) for each in weighed.worths)] == [go, go, stay]
    v = result.to_pandas("v")["v"]
    assert repr(v.index.tolist()) == repr(truths)
    assert v.loc[True] == pytest.approx(3.1 / 0.99)
    if not others:
        assert result.to_pandas("action")["action"].loc[False] is True
        assert repr(result.action.tolist()) == repr(truths[::-1])


@pytest.mark.parametrize("values", [[5, 1], [1, 5], [0.5, 1.0]])
def test_an_action_table_keeps_its_values_type(values: list[float]) -> None:
    parts: dict[str, Any] = {"states": {"x": 2}, "actions": {"a": values}, "next": {"x": 0}, "reward": lambda a: a}
    assert repr(inferplan.solve(inferplan.define(**parts), discount=0.5).action.tolist()) == repr([max(values)] * 2)
    barred = inferplan.solve(inferplan.define(**parts, allowed=lambda x: x == 0), discount=0.5)
    np.testing.assert_array_equal(barred.action, [max(values), np.nan])


def test_a_rule_negates_the_truths_of_a_stored_model(client: inferplan.Client) -> None:
    model = inferplan.define(
        states={"on": [False, True]}, actions={"pay": 2}, next={"on": lambda on: on}, reward=lambda pay: pay
    )
    stored = client.model(client.upload(model).id)
    assert client.evaluate(stored, lambda on: np.where(~on, 1, 0), horizon=1).v[0].tolist() == [1, 0]
    assert client.evaluate(stored, lambda on: np.where(~(on & True), 1, 0), horizon=1).v[0].tolist() == [1, 0]


def test_a_copy_keeps_truths_and_a_long_variable(tmp_path: Path) -> None:
    values = np.linspace(0, 1, 30_000)
    model = inferplan.define(
        states={"x": values, "on": [False, True]},
        actions={"pay": 2},
        next={"x": lambda x: x, "on": lambda on: on},
        reward=lambda x, pay: x * pay,
    )
    result = inferplan.solve(model, discount=0.5)
    for copy in (deepcopy(result).model, deepcopy(result.model)):
        v = inferplan.evaluate(copy, lambda on: np.where(~on, 1, 0), discount=0.5).v
        assert v[-1] == pytest.approx([2, 0], abs=1e-5)
    assert deepcopy(result).to_pandas().equals(result.to_pandas())
    result.save(tmp_path / "job")
    assert inferplan.load(tmp_path / "job").to_pandas()["x"][::2].tolist() == values.tolist()


def test_a_function_of_single_values_keeps_its_fractions() -> None:
    reward = np.vectorize(lambda stock, order, price=0.5: stock - price * order if order else 0)
    q = inferplan.solve(shop(reward=reward), discount=0).q
    assert q[3, 1].tolist() == [0, 2.5, 2, 1.5]


def test_a_chains_table_goes_by_its_labels() -> None:
    chain = pd.DataFrame([[0.9, 0.1], [0.5, 0.5]], ["high", "low"], ["high", "low"])
    model = inferplan.define(
        states={"x": ["low", "high"]}, actions={"wait": 1}, next={"x": chain}, reward=lambda x: x == "high"
    )
    assert inferplan.solve(model, criterion="average").value == pytest.approx(5 / 6)


@pytest.mark.parametrize("job", [{"criterion": "average"}, {"discount": 0.9999}])
def test_permanent_types_are_each_solved_as_if_alone(job: dict[str, Any]) -> None:
    def solved(prices: list[float], start: Any) -> inferplan.Result:
        model = inferplan.define(
            states={"stock": range(8), "price": prices},
            actions={"order": range(4)},
            shocks={"demand": DEMAND},
            next={
                "stock": lambda stock, order, demand: np.maximum(stock + order - demand, 0),
                "price": np.eye(len(prices)),
            },
            allowed=lambda stock, order: stock + order < 8,
            reward=lambda stock, price, order, demand: price * np.minimum(stock, demand) - (order > 0) - 0.1 * stock,
            initial={"price": start},
        )
        return inferplan.solve(model, **job)

    both, alone = solved([0.5, 4.0], {0.5: 0.3, 4.0: 0.7}), [solved([price], price) for price in (0.5, 4.0)]
    np.testing.assert_allclose(both.v, np.hstack([part.v for part in alone]), rtol=1e-6, atol=1e-6)
    assert both.value == pytest.approx(np.array([part.value for part in alone]) @ [0.3, 0.7])


@pytest.mark.parametrize("job", [{"horizon": 6}, {"horizon": "infinite"}, {"horizon": 4, "lambda_": -0.3}])
def test_rddl_with_a_shared_draw_has_the_same_value(job: dict[str, Any]) -> None:
    domain = """domain shop {
        pvariables {
            stock: {state-fluent, int, default = 0}; ordered: {state-fluent, int, default = 0};
            demand: {interm-fluent, int}; order: {action-fluent, int, default = 0};
        };
        cpfs {
            demand = Binomial(4, 0.4); stock' = min[max[stock - demand, 0] + ordered, 20]; ordered' = order;
        };
        reward = 4 * min[stock, demand] - order - 0.1 * stock;
        action-preconditions { order >= 0; order <= 3; };
    }"""
    instance = "instance i { domain = shop; max-nondef-actions = 1; horizon = 6; discount = 0.9; }"
    defined = shop(
        states={"stock": range(21), "ordered": range(4)},
        shocks={"demand": stats.binom(4, 0.4)},
        next={
            "stock": lambda stock, ordered, demand: np.minimum(np.maximum(stock - demand, 0) + ordered, 20),
            "ordered": lambda order: order,
        },
        initial={"stock": 0, "ordered": 0},
        discount=0.9,
    )
    assert inferplan.solve((domain, instance), **job).value == pytest.approx(inferplan.solve(defined, **job).value)


def test_a_model_of_tables_has_results_by_state_too() -> None:
    lamp: dict[str, Any] = {"name": "lamp", "values": ["off", "on", "gone"], "initial": "off", "parents": ["lamp"]}
    lamp["transition"] = [[[1, 0, 0], [0.5, 0.5, 0]], [[0, 1, 0], [1, 0, 0]], [[0, 0, 1], [0, 0, 1]]]
    model = {"actions": ["rest", "press"], "variables": [lamp], "rewards": [{"parents": ["lamp"], "table": [0, 1, 0]}]}
    result = inferplan.solve(model, discount=0.5)
    assert result.v == pytest.approx([2 / 3, 2, np.nan], nan_ok=True, abs=1e-6)
    assert result.action.tolist() == ["press", "rest", None]
    assert result.to_pandas()["occupancy"].tolist() == pytest.approx([4 / 3, 2 / 3, 0])
    assert inferplan.solve(model, horizon=2).v[:, 1] == pytest.approx([2, 1, 0])
    pressing = inferplan.evaluate(model, lambda: "press", horizon=2, episodes=400)
    assert pressing.value == pytest.approx(0.5, abs=0.1)


def test_plot(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MPLBACKEND", "agg")
    result = inferplan.solve(shop(), discount=0.9)
    v, action = result.plot(ordered=2).axes
    assert v.lines[0].get_ydata() == pytest.approx(result.v[:, 2])
    assert action.lines[0].get_ydata() == pytest.approx(result.action[:, 2])
    assert result.plot("ordered", "stock").axes[0].lines[3].get_ydata() == pytest.approx(result.v[3])
    wide = inferplan.solve(shop(states={"stock": range(8), "ordered": range(12)}), horizon=2)
    assert np.array_equal(wide.plot(t=1).axes[0].collections[0].get_array().reshape(12, 8), wide.v[1].T)


@pytest.mark.parametrize("horizon", [None, 3])
def test_bus_engines_are_fitted_as_their_table_is(
    client: inferplan.Client, tmp_path: Path, horizon: int | None
) -> None:
    n, wear = 30, {0: 0.35, 1: 0.6, 2: 0.05}
    bus = inferplan.define(
        states={"miles": range(1, n + 1)},
        actions={"renew": (0, 1)},
        shocks={"wear": wear},
        next={"miles": lambda miles, renew, wear: np.minimum(np.where(renew, 1, miles) + wear, n)},
        reward=0,
        features={"price": lambda renew: -renew, "upkeep": lambda miles, renew: -0.1 * miles * (1 - renew)},
    )
    p, miles = np.zeros((n, 2, n)), np.arange(1, n + 1)
    for s, renew, (more, chance) in itertools.product(range(n), (0, 1), wear.items()):
        p[s, renew, min(s * (1 - renew) + more, n - 1)] += chance
    features = {"price": np.outer(np.ones(n), [0, -1]), "upkeep": np.outer(-0.1 * miles, [1, 0])}
    table = client.upload((p, np.zeros((n, 2))), features=features)
    rng = np.random.default_rng(0)
    seen = pd.DataFrame({"miles": rng.choice(miles, 2000), "t": rng.integers(3, size=2000)})
    seen["renew"] = rng.random(2000) < seen.miles / 50
    options: dict[str, Any] = {"discount": 0.9999, "horizon": horizon}
    want = client.fit(
        table, {"state": seen.miles.values - 1, "action": seen.renew.values * 1, "t": seen.t.values}, **options
    )

    fitted = client.fit(bus, seen.value_counts().to_frame("count"), **options)
    fitted.save(tmp_path / "fit")
    for got in fitted, client.load(tmp_path / "fit"), client.fit(bus, seen.astype(float), **options):
        assert got.weights == pytest.approx(want.weights)
        assert got.weights_stderr == pytest.approx(want.weights_stderr)
        assert got.to_pandas("covariance").values == pytest.approx(want.table("covariance"))
        assert got.policy == pytest.approx(want.policy, abs=1e-6)
        assert got.act(miles=n, t=0) == want.act(n - 1, t=0)
    assert client.evaluate(fitted.model, fitted).totals == pytest.approx(want.totals, rel=1e-4)


def test_a_fit_reads_several_variables(client: inferplan.Client) -> None:
    model = client.upload(
        shop(
            actions={"order": range(4), "sign": ("off", "on")},
            allowed=lambda stock, order: stock + order < 9,
            features={"spend": lambda order: order, "lit": lambda stock, sign: stock * (sign == "on")},
            discount=0.9,
        )
    )
    weights = {"spend": -1.5, "lit": 0.2}
    chances = client.solve(model, inference="maxent", weights=weights).policy
    cells = pd.MultiIndex.from_product([range(8), range(4), range(4), ("off", "on")])
    seen = pd.DataFrame({"count": 100 * chances.ravel()}, cells).rename_axis(["stock", "ordered", "order", "sign"])
    assert client.fit(model, seen).weights == pytest.approx(weights, abs=1e-4)
    with pytest.raises(inferplan.JobFailed, match=r"row \d+: .*order = 3.* is not allowed in .*stock = 6"):
        client.fit(model, seen + 1)
    with pytest.raises(ValueError, match="the column ordered is missing"):
        client.fit(model, seen.droplevel("ordered"))
    with pytest.raises(inferplan.Refused, match="stock"):
        client.fit(model, seen.rename({7: 8}, level="stock"))
    with pytest.raises(inferplan.Refused, match="the model has none"):
        client.fit(shop(discount=0.9), seen)


def test_a_results_own_tables_are_policies() -> None:
    best = inferplan.solve(shop(), discount=0.9)
    shuffled = best.to_pandas().sample(frac=1, random_state=0)
    for table in (best.action, best.action.tolist(), best.policy, shuffled, best.to_pandas("action")):
        assert inferplan.evaluate(best.model, table, discount=0.9).v == pytest.approx(best.v, abs=1e-5)

    p, r = shop_arrays()
    orders = np.array([3, 2, 1, 0, 0, 0, 0, 0])
    taken = range(32), orders.repeat(4)
    by_stock = inferplan.evaluate(best.model, pd.DataFrame({"stock": range(8), "order": orders}), discount=0.9)
    assert by_stock.v.ravel() == pytest.approx(np.linalg.solve(np.eye(32) - 0.9 * p[taken], r[taken]), abs=1e-5)

    steps, soft = inferplan.solve(best.model, horizon=3), inferplan.solve(best.model, discount=0.9, inference="maxent")
    for table, cause in [
        (steps.action, "one step"),
        (steps.to_pandas(), "one step"),
        (soft.policy, "not sure of an action.*give a Result"),
        (best.to_pandas("policy_by_state"), "give a Result"),
        (best.action.ravel(), r"shape is \(32,\)"),
        (shuffled[1:], "a row for each value of stock, ordered"),
    ]:
        with pytest.raises(ValueError, match=cause):
            inferplan.evaluate(best.model, table, discount=0.9)


def test_tables_of_several_action_variables_are_policies() -> None:
    model = shop(
        actions={"order": range(4), "price": ["low", "high"]},
        reward=lambda stock, order, price, demand: (
            np.minimum(stock, demand) * np.where(price == "low", 4, stock) - order
        ),
    )
    best = inferplan.solve(model, discount=0.9)
    assert {*best.action["price"].flat} == {"low", "high"}
    for table in (best.action, best.policy, best.to_pandas(), {name: best.action[name] for name in model.controls}):
        assert inferplan.evaluate(best.model, table, discount=0.9).v == pytest.approx(best.v, abs=1e-5)
