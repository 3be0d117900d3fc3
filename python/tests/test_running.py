"""The GIL, Ctrl-C, progress, and other processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import pytest

import rcmdp

from .conftest import CAPPED, MACHINE, command

# It would take minutes, so each test ends it.
SLOW = {"horizon": 20, "set": "kl", "radius": 0.1, "at_least": {"utility": 13}, "backend": "reference"}


@pytest.fixture
def garnet():
    command("generate", "garnet --states 60 --actions 4 --branching 10 --out garnet.npz")
    return rcmdp.Model.read("garnet.npz")


def test_ctrl_c_raises_with_the_best_policy_so_far(garnet):
    def press_once_there_is_an_answer(stage, done, total, remark):
        assert 0 <= done <= total
        if stage.startswith("pricing"):
            signal.raise_signal(signal.SIGINT)

    with pytest.warns(rcmdp.RcmdpWarning, match="stopped early"), pytest.raises(KeyboardInterrupt) as stopped:
        rcmdp.solve(garnet, **SLOW, progress=press_once_there_is_an_answer)
    result = stopped.value.result
    assert result.status == "solved"
    assert rcmdp.evaluate(garnet, result.policy, **{**SLOW, "backend": "cpu"}).reward == pytest.approx(result.reward)


def test_other_threads_run_during_a_solve_and_a_signal_ends_it(garnet):
    main = threading.get_ident()
    # This thread cannot send its signal, and so the solve would go on for hours, unless the GIL is free.
    timer = threading.Timer(0.3, signal.pthread_kill, (main, signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        rcmdp.solve(garnet, 100_000, set="kl", radius=0.1, backend="reference", progress=False)
    timer.join()
    assert rcmdp.solve(garnet, 1).status == "solved"


def test_an_exception_from_a_watcher_ends_the_solve(garnet):
    with pytest.raises(ZeroDivisionError):
        rcmdp.solve(garnet, **SLOW, progress=lambda *_: 1 / 0)


def test_a_bar_shows_each_stage(capsys, monkeypatch):
    monkeypatch.setattr(rcmdp._running, "_QUIET_START", 0)
    with rcmdp._running.watching(True) as show:
        show("first", 9, 10, "")
        threading.Event().wait(0.15)
        show("second", 1, 4, "gap 0.5")
    assert "second  25%" in (shown := capsys.readouterr().err) and "gap 0.5" in shown


def reward(model):
    return rcmdp.solve(model, **CAPPED).reward


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_process_solves_after_its_parent_has(machine):
    expected = reward(machine)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(reward, (machine,)).get(60) == expected


FORK_AFTER_GPU = f"""
import os, rcmdp
solve = lambda backend: rcmdp.solve({str(MACHINE)!r}, horizon=3, radius=0.1, backend=backend).reward
try:
    solve("gpu")
except Exception as error:
    raise SystemExit(print("none:", error))
if os.fork() == 0:
    try:
        solve("gpu")
    except Exception as error:
        print(solve("auto") == solve("cpu"), error, flush=True)
    os._exit(0)
os.wait()
print(abs(solve("gpu") - solve("cpu")) < 1e-6)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_process_is_told_why_it_cannot_have_its_parents_gpu():
    said = subprocess.check_output([sys.executable, "-c", FORK_AFTER_GPU], text=True, timeout=60)
    if said.startswith("none:") and "RCMDP_REQUIRE_GPU" not in os.environ:
        pytest.skip("there is no GPU adapter")
    child, parent = said.splitlines()
    assert child.startswith("True") and "forked" in child and "'spawn'" in child
    assert parent == "True"


def test_the_modules_device_check_starts_its_stages_through_python():
    command = [sys.executable, "-m", "rcmdp", "devices", "--check"]
    ran = subprocess.run(command, env={**os.environ, "WGPU_ADAPTER_NAME": "none such"}, capture_output=True, text=True)
    assert ran.returncode == 1 and "no GPU adapter was found" in ran.stdout


def test_the_command_runs_as_a_module_and_needs_no_optional_package():
    blocked = "import sys; sys.modules.update(dict.fromkeys(['pandas', 'scipy', 'gymnasium', 'distributed']))"
    script = f"{blocked}; import rcmdp; print(len(rcmdp.sweep({str(MACHINE)!r}, 2, vary={{'radius': [0, 0.1]}})))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2\n"
    version = subprocess.check_output([sys.executable, "-m", "rcmdp", "--version"], text=True)
    assert version == f"rcmdp {rcmdp.__version__}\n"


def test_the_installed_command_stops_at_ctrl_c_as_the_binary_does():
    radii = ",".join(str(at / 10_000) for at in range(1, 2000))
    words = [sys.executable, "-m", "rcmdp", "sweep", MACHINE, "--horizon", "50", "--at-most", "risk=2"]
    with subprocess.Popen(
        [*words, "--vary", f"radius={radii}"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.readline(), child.stdout.readline()
        child.send_signal(signal.SIGINT)
        _, errors = child.communicate()
    assert child.returncode == 130 and b"stopped after" in errors and b"Traceback" not in errors
