"""Results, their tables and their display."""

import math
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, TOKEN
from numpy.testing import assert_allclose

import inferplan

# Resting pays 1. Going pays nothing now, and then 3 at every step.
COLUMNS = {
    "state": ["<b>home", "<b>home", "away"],
    "action": ["rest", "go", "rest"],
    "next_state": ["<b>home", "away", "away"],
    "prob": [1, 1, 1],
    "reward": [1, 0, 3],
}


@pytest.fixture
def model(client: inferplan.Client) -> inferplan.Model:
    return client.upload({"transitions": COLUMNS}, initial="<b>home", horizon=2)


def test_a_solve_with_a_horizon(client: inferplan.Client, model: inferplan.Model) -> None:
    result = client.solve(model)
    assert (result.value, result.expected_return, result.stop) == (3, 3, "converged")
    assert result.v.tolist() == [[3, 6], [1, 3], [0, 0]]
    assert result.q[0].tolist() == [[2, 3], [6, -math.inf]]
    assert result.policy[1].tolist() == [[1, 0], [1, 0]]
    assert result.table("v", t=1, states=["away"]).tolist() == [3]
    assert result.act("<b>home", t=0) == "go"
    assert result.act(np.array([0, 1]), t=1) == ["rest", "rest"]
    assert result.to_pandas().loc[0, "<b>home"].tolist() == [3, "go"]
    assert result.to_pandas("q").loc[(0, "away"), "go"] == -math.inf
    assert result.to_pandas("action", t=0)["action"].to_dict() == {"<b>home": "go", "away": "rest"}
    assert client.job(result.id).value == 3


@pytest.mark.parametrize("actions", [[0, 1, 2], [1, 2, 3], [-1, 0, 1], [2**60, 2**60 + 1, 2**61], ["2", "stop", "0"]])
def test_actions_mean_the_same_when_sent_back(client: inferplan.Client, actions: list[int] | list[str]) -> None:
    rows = [
        {"state": s, "action": action, "next_state": s + 1, "prob": 1, "reward": int(a == s)}
        for s in range(3)
        for a, action in enumerate(actions)
    ]
    result = client.solve({"transitions": rows}, end_states=[3], initial=0)
    by_state = [result.to_pandas()["action"], result.to_pandas("action")["action"]]
    assert by_state[0].tolist() == by_state[1].tolist() == result.act([0, 1, 2, 3]) == [*actions, None]
    for policy in (result.table("action"), *by_state):
        assert client.evaluate(result.model, policy).expected_return == pytest.approx(3)


def test_a_jobs_arrays_arrive_exactly(client: inferplan.Client, model: inferplan.Model) -> None:
    for rewards in (np.array([[0.1, 1 / 3], [-5e-324, -np.inf]]), np.array([[1e30, 2], [0.7, -np.inf]], np.float32)):
        for given in (rewards, np.asfortranarray(rewards)):
            assert client.solve(model, horizon=1, rewards=given).q[0].tolist() == rewards.tolist()
    with pytest.raises(inferplan.Refused, match="NaN"):
        client.solve(model, rewards=np.full((2, 2), np.nan))


def test_names_stay_text_in_a_notebook(client: inferplan.Client, model: inferplan.Model) -> None:
    result = client.solve(model, horizon="infinite", discount=0.5)
    assert "<th>&lt;b&gt;home</th><td>3</td><td>go</td>" in result._repr_html_()
    assert "expected_return" in repr(result)


def test_more_labels_than_a_model_describes(client: inferplan.Client) -> None:
    names = np.array([f"s{i}" for i in range(10_050)])
    ones = np.ones(len(names))
    rows = {"state": names, "action": ones, "next_state": names, "prob": ones, "reward": np.arange(len(names))}
    assert client.solve({"transitions": rows}, horizon=1).to_pandas(t=0).loc["s10049"].tolist() == [10_049, 1]


def test_the_other_tasks(client: inferplan.Client, model: inferplan.Model) -> None:
    compared = client.compare(model)
    assert compared.log_evidence == pytest.approx(np.log(np.exp([2, 1, 3]).sum()))
    assert compared.to_pandas().loc["planning", "expected_return"] == 3
    assert "marginal-uniform" in compared._repr_html_()
    for policy in (["rest", "rest"], np.array([[1.0, 0], [1, 0]]), {"<b>home": "rest", "away": "rest"}):
        assert client.evaluate(model, policy).expected_return == 2
    soft = client.solve(model, inference="marginal", lambda_=1)
    assert_allclose(client.evaluate(model, soft, posterior=True).bounds["marginal"], soft.value or 0)
    played = client.simulate(model, client.solve(model, horizon=3), episodes=5)
    assert played.mean == played.to_pandas()["mean"][0] == 6


def test_a_result_is_judged_on_its_own_problem(client: inferplan.Client, model: inferplan.Model) -> None:
    result = client.solve(model, horizon="infinite", criterion="average")
    assert client.evaluate(model, result).expected_return == pytest.approx(3)
    assert client.evaluate(model, result, horizon=4).expected_return == 9
    assert client.evaluate(model, result, discount=0.5, horizon="infinite").expected_return == pytest.approx(3)


def test_a_job_outlives_its_model(client: inferplan.Client, model: inferplan.Model) -> None:
    before = client.solve(model)
    model.delete()
    after = client.job(before.id)
    assert (after.states, after.actions) == (["<b>home", "away"], ["rest", "go"])
    assert after.to_pandas().equals(before.to_pandas())
    assert "<td>3</td><td>go</td>" in after._repr_html_()


def test_frames_can_be_sent_back(client: inferplan.Client, model: inferplan.Model) -> None:
    result = client.solve(model)
    for table in (None, "action", "policy"):
        assert client.evaluate(model, result.to_pandas(table, t=0)).expected_return == 3
        with pytest.raises(ValueError, match="one step"):
            client.evaluate(model, result.to_pandas(table))
    last = result.to_pandas("v", t=1)
    assert client.solve({"transitions": COLUMNS}, horizon=1, terminal_rewards=last).v[0].tolist() == [3, 6]


def test_selecting_states(client: inferplan.Client, model: inferplan.Model) -> None:
    result = client.solve(model)
    assert result.table("v", t=0, states="away").tolist() == [6]
    with pytest.raises(inferplan.Refused, match="empty"):
        result.table("v", states=[])


@pytest.mark.parametrize("labels", [[(0, 1), (1, 0)], [0.1, 1.0], np.array([0.1, 0.7], "f4"), [False, True]])
def test_labels_that_are_not_text(client: inferplan.Client, labels: list[Any]) -> None:
    """The labels name both states and actions. Only the first action pays, and more in the second state."""
    rows = [(s, a, s, 1, (i + 1) * (1 - k)) for i, s in enumerate(labels) for k, a in enumerate(labels)]
    frame = pd.DataFrame(rows, columns=["state", "action", "next_state", "prob", "reward"])
    model = client.upload(frame, initial=labels[1], horizon=1)
    assert model.step(labels[0], labels[0])[0] == 1
    for policy in (dict.fromkeys(labels, labels[0]), [labels[0]] * 2):
        assert client.evaluate(model, policy).expected_return == 2


def test_an_unbounded_problem_warns(client: inferplan.Client, model: inferplan.Model) -> None:
    with pytest.warns(inferplan.UnfinishedWarning, match="unbounded"):
        assert client.solve(model, horizon="infinite").stop == "unbounded"


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("frozen_lake", "reaches the goal 19.9%"),
        ("inventory", "Order when"),
        ("lost_sales", "costs 6.53 a week"),
        ("savings", "Shares by income: [0.25 0.5  0.25]"),
        ("reward_learning", "differ by at most 0.0"),
    ],
)
def test_examples(url: str, name: str, says: str) -> None:
    package = Path(__file__).parents[1]
    variables = {**os.environ, "INFERPLAN_URL": url, "INFERPLAN_TOKEN": TOKEN, "PYTHONPATH": str(package / "src")}
    script = package / "examples" / f"{name}.py"
    assert says in subprocess.check_output([sys.executable, script], env=variables, text=True)


def test_every_field_of_a_result_is_an_attribute() -> None:
    schema = re.split(r"\n    (?=\w)", (ROOT / "openapi.yaml").read_text("utf-8").split("\n    Result:")[1])[0]
    fields = re.findall(r"^ {8}(\w+):", schema, re.MULTILINE)
    result = inferplan.solve(pd.DataFrame(COLUMNS), horizon=3)
    read = {name: getattr(result, name) for name in fields}
    assert read.items() >= result.job["result"].items()
    assert (result.exact, result.horizon, result.episodes) == (True, 3, None)
