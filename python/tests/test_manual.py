"""Runs the Python that the manual shows."""

import doctest
import re
import shutil
from pathlib import Path

import pytest

import rcmdp

from .conftest import ROOT


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


PAGES = [page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]) if blocks(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(page, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    shutil.copytree(ROOT / "examples", "examples")
    exec(compile("".join(blocks(page)), page.name, "exec"), {"__name__": "manual"})
    for picture in re.findall(r'savefig\("(.*?)"', page.read_text()):
        assert Path(picture).stat().st_size > 1000


def test_the_tutorial_is_among_the_pages_and_the_package_s_own_example_holds():
    assert ROOT / "docs" / "tutorial.md" in PAGES
    results = doctest.testmod(rcmdp)
    assert results.attempted and not results.failed
