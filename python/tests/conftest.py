import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rcmdp

ROOT = Path(__file__).parents[2]
MACHINE = ROOT / "examples" / "machine.csv"
# A cap that binds, on a problem that solves in a blink.
CAPPED = {"horizon": 8, "start": "worn", "radius": 0.02, "reach": "listed", "at_most": {"risk": 0.2}}
CAPPED_FLAGS = "--horizon 8 --start worn --radius 0.02 --reach listed --at-most risk=0.2"

# A background job starts with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def machine():
    return rcmdp.Model.read(MACHINE)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(name, *arguments, code=0):
    """The JSON of the command that the package installs. Each string is split into words."""
    words = [word for own in arguments for word in (own.split() if isinstance(own, str) else [str(own)])]
    line = [sys.executable, "-m", "rcmdp", name, *words, "--json"]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


def assert_same_values(result, printed):
    own = result.to_dict()
    for name in ("status", "reward", "upper_bound", "constraints"):
        assert own[name] == printed[name]


def random_arrays(states=6, actions=3, seed=0):
    """`P[s, a, t]` with some zeros, and a payoff for each of its entries."""
    random = np.random.default_rng(seed)
    shape = (states, actions, states)
    weights = random.random(shape) * (random.random(shape) < 0.5) + np.eye(states)[:, None, ::-1]
    return weights / weights.sum(axis=2, keepdims=True), random.normal(size=shape)


def backward_induction(transitions, rewards, horizon):
    """The optimal values of `P[s, a, t]` and `R[s, a, t]` with no adversary."""
    values = np.zeros(len(transitions))
    for _ in range(horizon):
        values = (transitions * (rewards + values)).sum(axis=2).max(axis=1)
    return values
