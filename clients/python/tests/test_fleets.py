"""Limits that are sums, against the same limits as tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest

import inferplan
from inferplan import renamed


def pumps(count: int, *, limit: dict[str, Any] | None = None, **more: Any) -> inferplan.Definition:
    """Worn pumps cost 0.1 to fix, and failed ones 0.2."""
    parts = [{"age": f"age{i}", "fix": f"fix{i}", "wear": f"wear{i}"} for i in range(count)]
    costs = [renamed(lambda age, fix: fix * np.where(age == 2, 0.2, 0.1), **part) for part in parts]
    return inferplan.define(
        states={part["age"]: range(3) for part in parts},
        actions={part["fix"]: [False, True] for part in parts},
        shocks={part["wear"]: {0: 0.6, 1: 0.4} for part in parts},
        next={p["age"]: renamed(lambda age, fix, wear: ~fix * np.minimum(age + wear, 2), **p) for p in parts},
        reward=[renamed(lambda age, fix, flow=2 + i: flow * (2 - age) - fix, **part) for i, part in enumerate(parts)],
        initial={part["age"]: 1 for part in parts},
        limits=None if limit is None else {"budget": {"terms": costs} | limit},
        **more,
    )


@pytest.mark.parametrize(("least", "most"), [(None, 3), (3, None), (2, 3), (2, 2)])
def test_a_limit_is_solved_as_its_table_is(client: inferplan.Client, least: int | None, most: int | None) -> None:
    def allowed(age0: Any, age1: Any, age2: Any, fix0: Any, fix1: Any, fix2: Any) -> Any:
        tenths = fix0 * (1 + age0 // 2) + fix1 * (1 + age1 // 2) + fix2 * (1 + age2 // 2)
        return (tenths >= (least or 0)) & (tenths <= (most or 6))

    summed = pumps(3, limit={"at_least": least and least / 10, "at_most": most and most / 10})
    want = client.solve(pumps(3, allowed=allowed), discount=0.9)
    np.testing.assert_allclose(client.solve(summed, discount=0.9).v, want.v, rtol=1e-5)

    priced = client.solve(summed, discount=0.9, method="concave", episodes=20)
    assert np.array(priced.upper) >= np.array(want.value) - 1e-4
    for ages in np.ndindex(3, 3, 3):
        state = {f"age{i}": age for i, age in enumerate(ages)}
        assert allowed(**state, **priced.act(state))


def test_a_large_fleet_is_priced_and_keeps_its_limit_in_a_file(client: inferplan.Client, tmp_path: Path) -> None:
    solved = client.solve(pumps(60, limit={"at_most": 1.2}), discount=0.8, method="concave", episodes=20)
    assert solved.method == "concave"
    assert solved.expected_return_stderr
    solved.save(tmp_path / "pumps")
    loaded = client.load(tmp_path / "pumps")
    assert list(loaded.to_pandas("prices").index) == ["budget"]
    np.testing.assert_allclose(loaded.table("index"), solved.table("index"), atol=1e-3)
    for age, fixed in ((1, 12), (2, 6)):
        action = loaded.act({f"age{i}": age for i in range(60)})
        assert [i for i in range(60) if action[f"fix{i}"]] == list(range(60 - fixed, 60))


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({}, "give it terms, and at_most"),
        ({"most": 1}, "give a dict such as"),
        ({"at_most": lambda age0: age0}, "subtract one that varies"),
        ({"at_least": 1}, "between 0 and 0.4"),
        ({"at_most": 1, "terms": [lambda fix0: 1 / fix0]}, r"terms\[0\]: at fix0 = false it is \+Inf"),
    ],
)
def test_a_faulty_limit_is_named(client: inferplan.Client, limit: dict[str, Any], words: str) -> None:
    with pytest.raises((TypeError, ValueError, inferplan.Refused), match=f"budget.*{words}"):
        client.upload(pumps(2, limit=limit))
