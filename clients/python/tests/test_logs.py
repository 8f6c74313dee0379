import datetime
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import inferplan
from inferplan._sources import upload_request

MODEL = {
    "kind": "dense",
    "axes": "sas",
    "states": ["007", "worn"],
    "actions": ["keep", "renew"],
    "P": np.array([[[0.7, 0.3], [1, 0]], [[0, 1], [1, 0]]]),
    "R": np.array([[1.0, 1], [0, 0]]),
    "features": {"price": np.array([[0.0, 1], [0, 1]])},
    "discount": 0.9,
}


@pytest.fixture(scope="module")
def steps() -> pd.DataFrame:
    expert = inferplan.solve(MODEL, inference="maxent", weights={"price": -1.5})
    played = inferplan.simulate(MODEL, expert, weights={}, horizon=30, episodes=300, record=True)
    return played.to_pandas("episodes")


def test_a_simulation_is_a_log_and_fit_finds_its_weights(steps: pd.DataFrame, tmp_path: Path) -> None:
    assert list(steps.columns) == ["episode", "t", "state", "action", "next_state", "reward", "done", "price"]
    assert len(steps) == 9000
    fitted = inferplan.fit(MODEL, steps)
    assert abs(fitted.weights["price"] + 1.5) < 3 * fitted.weights_stderr["price"] < 0.15
    assert fitted.to_pandas("covariance").loc["price", "price"] == pytest.approx(fitted.weights_stderr["price"] ** 2)
    assert fitted.act("007") == "keep"
    steps.to_csv(tmp_path / "steps.csv")
    log = inferplan.upload(steps, kind="log", features=["price"])
    for observations in (tmp_path / "steps.csv", log):
        assert inferplan.fit(MODEL, observations).weights == pytest.approx(fitted.weights)
    assert inferplan.fit(log, discount=0.9).weights["price"] == pytest.approx(-1.5, abs=0.1)


def test_records_as_people_keep_them(steps: pd.DataFrame) -> None:
    clean = inferplan.solve(steps.drop(columns="next_state"), kind="log", discount=0.9)
    low, high = clean.expected_return_interval or []
    truth = inferplan.evaluate({**MODEL, "initial": [0.5, 0.5]}, clean).value
    assert np.diff(np.array([clean.logged_return, low, truth, high])).min() > 0
    assert clean.lower is None
    assert clean.to_pandas("count").to_numpy().sum() == len(steps)
    kept = steps.assign(
        day=pd.Timestamp("2026-01-05") + pd.to_timedelta(steps["t"], unit="W"),
        seen=pd.Timestamp("2026-01-05"),
        machine="m" + steps["episode"].astype(str),
        next_state=steps.groupby("episode")["state"].shift(-1),
        remark=None,
    ).drop(columns=["t", "episode"])
    messy = inferplan.solve(kept, kind="log", columns={"episode": "machine", "t": "day"}, discount=0.9)
    assert messy.expected_return == pytest.approx(clean.expected_return, rel=0.01)
    assert messy.model.notices == ["these columns were not read: price, remark, seen"]


@pytest.mark.parametrize("clock", [lambda t: t, lambda t: 1767225600000 + t / 2, lambda t: f"{2000 + t}-01-31"])
def test_a_frame_in_any_order_and_with_any_clock(steps: pd.DataFrame, clock: Callable[[int], object]) -> None:
    clean = steps.drop(columns="next_state")
    kept = clean.assign(t=clean["t"].map(clock), done=np.where(clean["done"], "Yes", "no")).sample(
        frac=1, random_state=0
    )
    want, got = (inferplan.solve(frame, kind="log", discount=0.9) for frame in (clean, kept))
    assert got.expected_return_interval == pytest.approx(want.expected_return_interval)


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_a_frame_that_may_be_misread_is_refused(steps: pd.DataFrame, zone: str | None) -> None:
    clean = steps[["episode", "state", "action", "reward"]]
    dated = clean.assign(day=pd.Timestamp("2026-01-05", tz=zone) + pd.to_timedelta(steps["t"], unit="W"))
    with pytest.raises(inferplan.Refused, match="columns=t:day"):
        inferplan.solve(dated[::-1], kind="log", discount=0.9)
    for flag in (1, True, "yes"):
        flagged = dated.assign(churned=steps["t"].map({29: flag}))
        with pytest.raises(inferplan.Refused, match="columns=done:churned"):
            inferplan.solve(flagged, kind="log", discount=0.9)
    ignoring = inferplan.solve(flagged, kind="log", discount=0.9, columns={"ignore": "churned"})
    assert ignoring.expected_return == inferplan.solve(clean, kind="log", discount=0.9).expected_return
    assert inferplan.fit(MODEL, inferplan.upload(flagged, kind="log")).weights == inferplan.fit(MODEL, steps).weights


def solved_as_its_csv(frame: pd.DataFrame, folder: Path, **options: Any) -> inferplan.Result:
    frame.to_csv(folder / "log.csv")
    got, want = (inferplan.solve(log, kind="log", discount=0.9, **options) for log in (frame, folder / "log.csv"))
    assert got.expected_return_interval == pytest.approx(want.expected_return_interval)
    pd.testing.assert_frame_equal(got.to_pandas().sort_index(), want.to_pandas().sort_index())
    return got


def day(t: int) -> datetime.date:
    return datetime.date(2026, 1, 1) + datetime.timedelta(t)


KINDS: dict[str, Callable[[Any], Any]] = {
    "date": lambda n: n.map(day),
    "datetime": lambda n: pd.to_datetime(n.map(day)),
    "time": lambda n: n.map(lambda i: datetime.time(*divmod(i, 60))),
    "decimal": lambda n: n.map(lambda i: Decimal(i) / 4),
    "uuid": lambda n: n.map(lambda i: UUID(int=i)),
    "huge": lambda n: n.map(lambda i: 2**70 + i),
    "period": lambda n: pd.to_datetime(n.map(day)).dt.to_period("D"),
    "interval": lambda n: pd.cut(n, range(-1, 300)),
    "list": lambda n: n.map(lambda i: [0] * 20 + [i]),
    "dict": lambda n: n.map(lambda i: {"n": i}),
    "arrow list": lambda n: n.map(lambda i: [i]).astype(pd.ArrowDtype(pa.list_(pa.int64()))),
    "arrow date": lambda n: n.map(day).astype(pd.ArrowDtype(pa.date32())),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_frames_cells_may_be_of_any_kind(steps: pd.DataFrame, kind: str, tmp_path: Path) -> None:
    clean = steps[["episode", "state", "action", "reward"]]
    want = inferplan.solve(clean, kind="log", discount=0.9).expected_return
    extra = KINDS[kind](steps["episode"])
    wide = clean.assign(extra=extra, gaps=extra.where(steps["episode"] % 2 == 0))
    for columns in (None, {"ignore": "extra+gaps"}):
        assert solved_as_its_csv(wide, tmp_path, columns=columns).expected_return == want
    solved_as_its_csv(clean.assign(episode=extra), tmp_path)


@pytest.mark.parametrize("kind", ["date", "time", "decimal", "uuid", "period", "interval"])
def test_an_object_is_a_state(steps: pd.DataFrame, kind: str, tmp_path: Path) -> None:
    states = KINDS[kind](1 + (steps["state"] == "worn"))
    new, worn = (states[steps["state"] == name].iloc[0] for name in ("007", "worn"))
    log = steps[["episode", "action", "reward"]].assign(state=states)
    result = solved_as_its_csv(log, tmp_path, initial=worn)
    named = inferplan.solve(log.assign(state=steps["state"]), kind="log", discount=0.9, initial="worn")
    assert result.value == pytest.approx(named.value)
    assert result.act(worn) == "renew"
    assert result.act([new, worn]) == named.act(["007", "worn"])
    linked = log.assign(next_state=states.groupby(steps["episode"]).shift(-1))
    assert inferplan.solve(linked, kind="log", discount=0.9, initial=worn).value == pytest.approx(named.value)


def test_a_frames_further_columns_may_have_any_header(steps: pd.DataFrame, tmp_path: Path) -> None:
    log = steps[["episode", "action"]].assign(Segment=steps["state"], cost=-steps["reward"])
    wide = log.assign(state="Ohio", source="web", name="Ann", discount=0.1, t=[[]] * len(log), notes="")
    own = {"state": "segment", "cost": "cost"}
    want = solved_as_its_csv(log, tmp_path, columns=own).expected_return
    for ignore in ("t", "t+notes+state+discount"):
        assert solved_as_its_csv(wide, tmp_path, columns=own | {"ignore": ignore}).expected_return == want


@pytest.mark.parametrize("kind", ["date", "datetime", "period"])
@pytest.mark.parametrize("place", ["column", "day", "time_index"])
def test_a_frame_is_not_read_backwards(steps: pd.DataFrame, kind: str, place: str) -> None:
    clean = steps[["episode", "state", "action", "reward"]]
    days = KINDS[kind](steps["t"] - 30 * steps["episode"])
    index = pd.Index(days).rename("day" if place == "day" else None)
    dated = clean.assign(column=days) if place == "column" else clean.set_axis(index)
    want = inferplan.solve(clean, kind="log", discount=0.9)
    for columns in (None, {"ignore": place}):
        assert inferplan.solve(dated, kind="log", discount=0.9, columns=columns).expected_return == want.expected_return
    with pytest.raises(inferplan.Refused, match=f"columns=t:{place}"):
        inferplan.solve(dated[::-1], kind="log", discount=0.9)
    got = inferplan.solve(dated[::-1], kind="log", discount=0.9, columns={"t": place})
    assert got.logged_return == pytest.approx(want.logged_return)


def test_long_labels_stay_whole_under_other_headers(steps: pd.DataFrame, tmp_path: Path) -> None:
    labels = {"state": "from", "action": "a", "next_state": "next"}
    long = steps.assign(**{name: "a label that goes on and on and on, " + steps[name].astype(str) for name in labels})
    long.loc[long["t"] == 29, ["action", "next_state"]] = None
    assert solved_as_its_csv(long.rename(columns=labels), tmp_path).act(long["state"][0]) in set(long["action"])


EPISODES: dict[str, Callable[[Any], Any]] = {
    "hashed": lambda n: pd.util.hash_pandas_object(n, index=False),
    "nullable": lambda n: (n.astype("uint64") + np.uint64(2**63)).astype("UInt64"),
    "fractional": lambda n: n / 2,
    "categorical": lambda n: (n / 2).astype("category"),
}


@pytest.mark.parametrize("kind", EPISODES)
@pytest.mark.parametrize("header", ["episode", "Trajectory ID", "user"])
def test_an_episode_may_be_any_number(steps: pd.DataFrame, kind: str, header: str, tmp_path: Path) -> None:
    clean = steps[["episode", "t", "state", "action", "reward"]]
    log = clean.assign(episode=EPISODES[kind](steps["episode"])).rename(columns={"episode": header})
    got = solved_as_its_csv(log, tmp_path, columns={"episode": header} if header == "user" else None)
    assert got.logged_return == pytest.approx(inferplan.solve(clean, kind="log", discount=0.9).logged_return)


def test_a_frames_state_may_span_columns(steps: pd.DataFrame, client: inferplan.Client, tmp_path: Path) -> None:
    log = steps[["episode", "t", "action", "reward", "price"]].assign(
        worn=steps["state"] == "worn", description="a, b", next_description="a, b", tags=[[]] * len(steps)
    )
    log["next_worn"] = steps["next_state"] == "worn"
    columns = {"state": "worn+description", "next_state": "next_description+next_worn", "ignore": "tags"}
    options: dict[str, Any] = {"features": ["price"], "weights": {"price": -0.1}}
    want = inferplan.solve(steps, kind="log", discount=0.9, **options)
    for frame in (log, log.set_index(["episode", "worn"])):
        got = solved_as_its_csv(frame, tmp_path, columns=columns, **options)
        assert set(got.states) == {"worn=False; description=a, b", "worn=True; description=a, b"}
        assert got.logged_return == pytest.approx(want.logged_return)
        assert got.act({"worn": True, "description": "a, b"}) == "renew"
    served = client.solve(pa.table(log), kind="log", discount=0.9, columns=columns, **options)
    assert served.expected_return == got.expected_return
    whole = solved_as_its_csv(steps.rename(columns={"state": "t+price"}), tmp_path, columns={"state": "t+price"})
    assert set(whole.states) == {"007", "worn"}
    with pytest.raises(ValueError, match="no column 'age'"):
        inferplan.upload(log, kind="log", columns={"state": "worn+age"})


@pytest.mark.parametrize(("header", "quoted"), [("Days Left", "Days Left"), ("state", "state"), ("name", "name_")])
def test_a_refusals_advice_works_as_printed(steps: pd.DataFrame, header: str, quoted: str, tmp_path: Path) -> None:
    clean = steps[["episode", "action", "reward"]].assign(Segment=steps["state"])
    log = clean.assign(**{header: 30 - steps["t"]})
    with pytest.raises(inferplan.Refused, match=f"columns=t:{quoted}, and if not, columns=ignore:{quoted}$"):
        inferplan.solve(log, kind="log", discount=0.9, columns="state:Segment")
    for advice, same in (("ignore", clean), ("t", clean.assign(t=log[header]))):
        want = inferplan.solve(same, kind="log", discount=0.9, columns={"state": "Segment"}).expected_return
        got = solved_as_its_csv(log, tmp_path, columns=f"state:Segment, {advice}:{quoted}", name="mine")
        assert got.expected_return == want


def test_columns_and_features_may_be_text() -> None:
    log = {"kind": "log", "state": [0] * 2, "action": [0, 1], "next": [0] * 2, "won": [1, 2], "cost": [0, 5]}
    for source in (log | {"count": [99] * 2}, pd.DataFrame(log).assign(count=99)):
        result = inferplan.solve(source, kind="log", columns="reward:won", features="cost", discount=0.5)
        assert result.totals == pytest.approx({"cost": 10})
        for columns in ("won", "reward:won,reward:cost"):
            with pytest.raises(ValueError, match="name each once"):
                inferplan.upload(source, kind="log", columns=columns)


def test_a_frames_flags_keep_their_headers(steps: pd.DataFrame, tmp_path: Path) -> None:
    clean = steps[["episode", "state", "action", "reward"]].assign(done=steps["t"] == 29)
    want = inferplan.solve(clean, kind="log", discount=0.9).expected_return
    log = clean.assign(done=False, terminated=steps["t"].map({29: "yes"}))
    with pytest.raises(inferplan.Refused, match=r'"done" and "terminated".* columns=ignore:terminated'):
        inferplan.upload(log, kind="log")
    for columns in ("ignore:done", "done:terminated"):
        assert solved_as_its_csv(log, tmp_path, columns=columns).expected_return == want
    assert solved_as_its_csv(clean.assign(terminated="fired"), tmp_path, columns="done:done").expected_return == want
    assert solved_as_its_csv(clean.assign(timeouts="30 s"), tmp_path).expected_return == want


@pytest.mark.parametrize("header", ["terminated", "truncated", "truncations", "timeouts", "TimeLimit.truncated", "cut"])
@pytest.mark.parametrize(("flag", "dtype"), [(True, object), (True, "boolean"), (1, float), ("Yes", "string")])
def test_a_gap_in_a_flag_is_false(header: str, flag: object, dtype: Any) -> None:
    log = pd.DataFrame({"state": 0, "action": 0, header: pd.Series([None, flag], dtype=dtype)})
    sent = upload_request(log, {"kind": "log", "columns": {"truncated": "cut"} if header == "cut" else None}).body
    assert isinstance(sent, dict)
    assert sent[header].tolist() == [False, True]


def test_a_dict_of_columns_is_a_log() -> None:
    columns = {"state": [0, 0, 0], "action": [0, 1, 1], "next_state": [0, 0, 0], "reward": [1, 2, 2], "count": [9] * 3}
    for source in (columns, {name: np.array(column) for name, column in columns.items()}):
        assert inferplan.solve({**source, "kind": "log"}, discount=0.5).act(0) == 1


def test_fit_says_what_it_cannot_know() -> None:
    with pytest.warns(inferplan.UnfinishedWarning, match="separated"):
        fitted = inferplan.fit(MODEL, {"state": ["007", "worn"], "action": ["keep", "keep"]})
    assert (fitted.separated, fitted.weights) == (["price"], {})
    with pytest.raises(inferplan.Refused, match=r"row 1: action .renew. is not allowed"):
        inferplan.fit(MODEL, {"state": ["007", "worn"], "action": ["keep", "renew"]}, action_prior=[1, 0])


def test_an_rddl_model_is_recorded_and_fitted(tmp_path: Path) -> None:
    folder = Path(__file__).resolve().parents[3] / "examples/rddl/greenhouse"
    model = inferplan.upload((folder / "domain.rddl", folder / "instance.rddl"), features=["water", "moist"])
    truth = {"water": -1.0, "moist": -0.5}
    expert = inferplan.solve(model, inference="maxent", weights=truth)
    steps = inferplan.simulate(model, expert, episodes=150, record=True).to_pandas("episodes")
    assert steps["state"][0] == "moist(b2)=true; moist(b3)=true; gardener-at(b1)=true"
    assert (steps["water"] == (steps["action"] == "water=true")).all()
    fitted = inferplan.fit(model, steps)
    for name, weight in truth.items():
        assert abs(fitted.weights[name] - weight) < 3 * fitted.weights_stderr[name] < 0.5
    assert fitted.act({"gardener-at(b1)": True}, t=0) == expert.act({"gardener-at(b1)": True}, t=0)
    assert inferplan.solve(steps, kind="log", discount=0.9).expected_return_interval

    parts = {"state": [*model.variables], "action": [*model.controls]}
    wide = pd.DataFrame({name: steps[c].str.contains(name, regex=False) for c in parts for name in parts[c]})
    wide["t"] = steps["t"]
    wide.to_csv(tmp_path / "wide.csv")
    steps.to_csv(tmp_path / "steps.csv")
    log = inferplan.upload(tmp_path / "wide.csv", kind="log", columns={c: "+".join(parts[c]) for c in parts})
    for observations in (wide, wide.astype(int), log, tmp_path / "steps.csv"):
        assert inferplan.fit(model, observations).weights == pytest.approx(fitted.weights)
    with pytest.raises(inferplan.Refused, match=r"row 0: action .* is not allowed"):
        inferplan.fit(model, wide.assign(water=True, **{"walk-left": True}))


def test_a_defined_model_is_recorded_and_fitted() -> None:
    model = inferplan.upload(
        inferplan.define(
            states={"stock": range(4), "season": ["low", "high; dry"]},
            actions={"order": [0, 2], "price": [1.5, 2.5]},
            shocks={"demand": {0: 0.3, 1: 0.7}},
            next={
                "stock": lambda stock, order, demand: np.clip(stock + order - demand, 0, 3),
                "season": np.array([[0.8, 0.2], [0.3, 0.7]]),
            },
            reward=lambda stock, demand, price: 0.2 * price * np.minimum(stock, demand),
            features={"short": lambda stock, demand: 1.0 * (demand > stock), "ordered": lambda order: order},
        )
    )
    truth = {"short": -2.0, "ordered": -0.4}
    expert = inferplan.solve(model, inference="maxent", weights=truth, discount=0.9)
    steps = inferplan.simulate(model, expert, horizon=30, episodes=200, record=True).to_pandas("episodes")
    assert set(steps["short"]) == {0, 0.7}
    for observations in (steps, inferplan.upload(steps, kind="log")):
        fitted = inferplan.fit(model, observations, discount=0.9)
        for name, weight in truth.items():
            assert abs(fitted.weights[name] - weight) < 3 * fitted.weights_stderr[name] < 1


def test_a_policy_crosses_between_a_defined_model_and_its_log() -> None:
    model = inferplan.define(
        states={"stock": range(4), "ordered": range(3)},
        actions={"order": range(3)},
        shocks={"demand": {0: 0.3, 1: 0.4, 2: 0.3}},
        next={
            "stock": lambda stock, ordered, demand: np.minimum(np.maximum(stock - demand, 0) + ordered, 3),
            "ordered": lambda order: order,
        },
        reward=lambda stock, order, demand: 4 * np.minimum(stock, demand) - order - 0.1 * stock,
    )
    best = inferplan.solve(model, discount=0.8)
    played = inferplan.simulate(best.model, "random", horizon=20, episodes=1000, record=True)
    log = inferplan.upload(played.to_pandas("episodes"), kind="log")
    low, high = inferplan.evaluate(log, best, confidence=0.999).expected_return_interval or (0, 0)
    assert best.value is not None
    assert low < best.value < high < low + 1.5
    learnt = inferplan.solve(log, discount=0.8)
    assert inferplan.evaluate(best.model, learnt, episodes=3000).expected_return == pytest.approx(best.value, rel=0.05)
    assert (
        learnt.act({"ordered": 0, "stock": 0}) == learnt.act("ordered=0; stock=0") == str(best.act(stock=0, ordered=0))
    )
