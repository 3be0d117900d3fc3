"""One result as a page to take into a meeting."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._keywords import DECISION, typed
from ._memory import MemoryPolicy
from ._policy import Policy, named_policy_from
from ._problem import Problem
from ._running import running, warn


@dataclass(frozen=True)
class Page:
    """What the engine needs beside the problem and the policy."""

    file: str
    title: str
    verdict: str
    baseline: _native.Policy | _native.MemoryPolicy | None
    keywords: dict[str, Any]


def baseline_from(problem: Problem, options: Mapping[str, Any]) -> tuple[Policy | MemoryPolicy | None, list[str]]:
    if "baseline" not in options:
        return None, []
    renormalise = typed(options, DECISION).get("renormalise", False)
    return named_policy_from(
        "baseline", options["baseline"], problem, problem.worlds(draws=True), renormalise=renormalise
    )


def write_page(
    file: str, problem: Problem, policy: Policy | MemoryPolicy, values: dict[str, Any], options: Mapping[str, Any]
) -> None:
    source = problem.model._file
    title = options.get("title", "A policy" if source is None else f"A policy for {os.path.basename(source)}")
    baseline, left_out = baseline_from(problem, options)
    verdict = json.dumps(values | {"warnings": [*values["warnings"], *warn(left_out)]})
    page = Page(file, title, verdict, None if baseline is None else baseline._core, typed(options, DECISION))
    with running(options) as run:
        _native.write_dossier(problem.native, policy._core, page, run)
