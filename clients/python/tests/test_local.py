"""Solving with no server."""

import gc
import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import ROOT, TOKEN

import inferplan
from inferplan._http import Request, path
from inferplan._local import _transport
from inferplan._socket import EngineConnection

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs fork and signals")


def chain(seed: int, states: int = 20) -> tuple[Any, Any]:
    """Has one action, so that V solves a linear system."""
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.ones(states), (1, states)), rng.random((states, 1))


def true_v(seed: int) -> Any:
    p, r = chain(seed)
    return np.linalg.solve(np.eye(len(r)) - 0.9 * p[0], r[:, 0])


def solved(seed: int) -> inferplan.Result:
    return inferplan.solve(chain(seed), discount=0.9)


def solved_v(seed: int) -> Any:
    return solved(seed).v


def eventually(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def stored() -> set[str]:
    pages = (inferplan.local._transport.json(Request("GET", path(kind))) for kind in ("jobs", "models"))
    return {item["id"] for page in pages for item in page["items"]}


def start(script: str, **options: Any) -> "subprocess.Popen[str]":
    """Runs a script in a session of its own, as a terminal or a notebook would."""
    preamble = f"import sys; sys.path[:0] = {sys.path!r}\nimport inferplan, os\nCOIN = [[[.5, .5], [.5, .5]]], [0, 1]\n"
    command = [sys.executable, "-B", "-u", "-W", "error", "-c", preamble + script]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, start_new_session=True, **options)


def test_results_and_refusals_are_a_servers(client: inferplan.Client) -> None:
    model = (np.random.default_rng(0).dirichlet(np.ones(9), (3, 9)), np.arange(27.0).reshape(9, 3) % 5)
    ours, theirs = inferplan.solve(model, horizon=4), client.solve(model, horizon=4)
    assert np.array_equal(ours.q, theirs.q)
    assert inferplan.evaluate(ours.model, ours).expected_return == pytest.approx(theirs.value)
    assert inferplan.simulate(model, horizon=4, seed=1).mean == client.simulate(model, horizon=4, seed=1).mean
    assert inferplan.compare(model, horizon=2).log_evidence == client.compare(model, horizon=2).log_evidence
    for wrong in [(model[0] * 0.5, model[1]), {"P": model[0], "misspelt": 1}, (model[0], model[1] * np.nan)]:
        with pytest.raises(inferplan.Refused) as remote:
            client.solve(wrong)
        with pytest.raises(inferplan.Refused, match=f"^{re.escape(str(remote.value))}$"):
            inferplan.solve(wrong)


def test_every_method_of_a_client_is_a_function() -> None:
    for name in filter(lambda name: name[0] != "_", vars(inferplan.Client)):
        assert getattr(inferplan, name) == getattr(inferplan.local, name)
    assert not hasattr(inferplan, "slove")


def test_a_later_change_to_an_array_changes_no_result() -> None:
    p, r = chain(1)
    result = inferplan.solve((p, r), discount=0.9)
    p[:], r[:] = 0, 0
    np.testing.assert_allclose(result.q[:, 0], true_v(1), rtol=1e-6)


def test_threads() -> None:
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_allclose(list(pool.map(solved_v, range(64))), [true_v(s) for s in range(64)], rtol=1e-6)


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_processes(method: str) -> None:
    before = inferplan.solve(chain(9), discount=0.9)
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.map(solved, range(8))
        again = pool.apply(inferplan.solve, [before.model], {"discount": 0.9})
    np.testing.assert_allclose([result.v for result in results], [true_v(s) for s in range(8)], rtol=1e-6)
    np.testing.assert_allclose(again.v, true_v(9), rtol=1e-6)
    np.testing.assert_allclose(before.v, true_v(9), rtol=1e-6)


def test_a_pickle_is_the_whole_result(tmp_path: Path) -> None:
    examples = ROOT / "examples"
    tabular = inferplan.solve(examples / "machine-repair.json", horizon=5, inference="maxent")
    others = [
        inferplan.evaluate(tabular.model, tabular),
        inferplan.simulate(tabular.model, tabular, episodes=50),
        inferplan.compare(tabular.model, horizon=2),
        inferplan.solve(examples / "irrigation.json"),
    ]
    for result in [tabular, *others]:
        copy = pickle.loads(pickle.dumps(result))
        assert (copy.job["result"], copy.tables) == (result.job["result"], result.tables)
        for name in result.tables:
            np.testing.assert_array_equal(copy.table(name), result.table(name))
    (tmp_path / "saved").write_bytes(pickle.dumps(tabular))
    with start("import numpy\nprint(numpy.load('saved', allow_pickle=True).act('broken', t=0))", cwd=tmp_path) as later:
        assert later.communicate()[0] == tabular.act("broken", t=0) + "\n"


def test_the_model_of_an_unpickled_result_outlives_it() -> None:
    model = pickle.loads(pickle.dumps(solved(5))).model
    later = solved(6).id
    eventually(lambda: later not in stored())
    np.testing.assert_allclose(inferplan.solve(model, discount=0.9).v, true_v(5), rtol=1e-6)


def test_a_servers_result_pickles_without_its_token(
    client: inferplan.Client, url: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    saved = pickle.dumps(client.solve(chain(7), discount=0.9))
    assert TOKEN.encode() not in saved
    monkeypatch.delenv("INFERPLAN_URL", raising=False)
    monkeypatch.setenv("INFERPLAN_SERVER", url)
    monkeypatch.setenv("INFERPLAN_TOKEN", TOKEN)
    np.testing.assert_allclose(pickle.loads(saved).v, true_v(7), rtol=1e-6)


def test_a_saved_job_as_the_model_brings_its_policy_and_settings(tmp_path: Path) -> None:
    mail = np.ones((2, 1, 1)), np.array([[1.0, 4.0]])
    best = inferplan.solve(mail, features={"postage": [[0, 2]]}, discount=0.9, constraints={"postage": {"max": 5}})
    best.save(job := tmp_path / "job")
    best.model.save(model := tmp_path / "model")
    assert inferplan.evaluate(job).expected_return == pytest.approx(17.5)
    assert inferplan.simulate(job, episodes=4000).mean == pytest.approx(17.5, abs=0.3)
    assert inferplan.simulate(model, horizon=2).mean == 8
    assert "only its model is taken" in inferplan.upload(job).notices[0]


def test_what_python_lets_go_of_is_freed() -> None:
    kept, result = inferplan.solve(chain(0), discount=0.9), inferplan.solve(chain(1), discount=0.9)
    ids = {result.id, result.model.id}
    assert ids <= stored()
    del result
    eventually(lambda: not ids & stored())
    with pytest.raises(inferplan.Refused):
        inferplan.solve(chain(2), discount=2)
    gc.collect()
    eventually(lambda: max(stored()) == kept.id)  # ids rise with time
    np.testing.assert_allclose(kept.v, true_v(0), rtol=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems need not report a reply that went unread")
def test_a_model_whose_upload_is_interrupted_is_freed(monkeypatch: pytest.MonkeyPatch) -> None:
    def interrupt(_: EngineConnection) -> None:
        monkeypatch.undo()
        eventually(lambda: bool(stored() - before))
        created.update(stored() - before)
        raise KeyboardInterrupt

    created: set[str] = set()
    solved(0)
    before = stored()
    monkeypatch.setattr(EngineConnection, "getresponse", interrupt)
    with pytest.raises(KeyboardInterrupt):
        inferplan.upload(chain(0))
    eventually(lambda: not created & stored())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_memory_goes_back_to_the_system() -> None:
    def megabytes() -> float:
        return int(Path(f"/proc/{engine}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6

    engine = _transport.engine()._process.pid
    model = inferplan.upload(chain(0, states=3000))
    with_model = megabytes()
    del model
    eventually(lambda: solved(0).stop == "converged" and megabytes() < with_model - 80)  # of its 108


@posix
def test_a_fork_keeps_what_it_inherits_until_it_ends() -> None:
    def read_later(result: inferplan.Result) -> None:
        parent_has_let_go.wait()
        np.testing.assert_allclose(result.v, true_v(3), rtol=1e-6)

    forking = multiprocessing.get_context("fork")
    parent_has_let_go, result = forking.Event(), inferplan.solve(chain(3), discount=0.9)
    job, child = result.id, forking.Process(target=read_later, args=[result])
    child.start()
    del result
    later = inferplan.solve(chain(4), discount=0.9).id
    eventually(lambda: later not in stored())
    parent_has_let_go.set()
    child.join()
    assert child.exitcode == 0
    eventually(lambda: job not in stored())


@posix
def test_a_fork_frees_nothing_of_its_parents_other_threads() -> None:
    own = threading.local()
    with ThreadPoolExecutor(1) as other:
        other.submit(lambda: setattr(own, "result", solved(3))).result()
        child = multiprocessing.get_context("fork").Process()
        child.start()
        child.join()
        later = solved(4).id
        eventually(lambda: later not in stored())
        np.testing.assert_allclose(other.submit(lambda: own.result.v).result(), true_v(3), rtol=1e-6)


@posix
def test_ctrl_c_cancels_the_job_and_spares_the_engine() -> None:
    script = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell has its background jobs ignore it
earlier = inferplan.solve(COIN, horizon=1)
inferplan.local.progress = True
try:
    inferplan.simulate(COIN, "random", horizon=10_000, episodes=10_000_000)
except KeyboardInterrupt:
    print(earlier.v[0].tolist(), inferplan.job(input()).stop)
"""
    with start(script, stdin=subprocess.PIPE) as user:
        assert user.stderr
        while "%" not in user.stderr.read(1):  # of the progress bar
            assert user.poll() is None
        os.killpg(user.pid, signal.SIGINT)
        job = next(found[1] for line in user.stderr if (found := re.search(r"inferplan\.job\('(.*)'\)", line)))
        assert user.communicate(job)[0] == "[0.0, 1.0] cancelled\n"


@posix
@pytest.mark.parametrize("end", ["pass", "os.kill(os.getpid(), 9)"])
def test_nothing_outlives_the_interpreter(end: str, tmp_path: Path) -> None:
    home = {name: str(tmp_path) for name in ("HOME", "TMPDIR", "XDG_DATA_HOME", "XDG_CACHE_HOME")}
    script = f"result = inferplan.solve(COIN, horizon=1)\nprint(result.value)\n{end}"
    with start(script, cwd=tmp_path, env=os.environ | home) as user:
        assert user.communicate(timeout=60) == ("0.5\n", "")  # stderr stays open for as long as the engine runs
    assert not list(tmp_path.iterdir())


@posix
def test_an_engine_that_has_died_is_replaced() -> None:
    script = """
lost = inferplan.solve(COIN, horizon=1)
engine = inferplan.local._transport.engine()._process
engine.kill(), engine.wait()
print(inferplan.solve(COIN, horizon=2).value)
lost.v
"""
    with start(script) as user:
        out, errors = user.communicate(timeout=60)
    assert float(out) == 1
    assert "engine was started again" in errors


def test_a_copy_with_no_engine_says_so(tmp_path: Path) -> None:
    with start("inferplan.solve(COIN)", env=os.environ | {"INFERPLAN_PROGRAM": str(tmp_path / "absent")}) as user:
        assert "this copy of inferplan has no engine" in user.communicate()[1]
