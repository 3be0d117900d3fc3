"""Runs the script that was written against a release, which `tests/released` keeps unchanged."""

import runpy

from .conftest import ROOT


def test_the_released_script_still_runs():
    runpy.run_path(str(ROOT / "tests" / "released" / "script.py"))["main"]()
