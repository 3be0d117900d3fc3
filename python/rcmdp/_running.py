"""How to compute: the back end, the progress bar, and warnings."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any, Literal, TypeAlias, TypedDict

from tqdm import tqdm

from . import _native
from ._arguments import wrong_type
from ._keywords import RUN, typed

# Takes the stage, the units of it that are done and that there are, and a remark.
Watcher: TypeAlias = Callable[[str, int, int, str], object]

# A run shorter than this many seconds shows no bar.
_QUIET_START = 0.7
_BAR = "{desc} {percentage:3.0f}% |{bar:30}| {elapsed}{postfix}"


class RcmdpWarning(UserWarning):
    """Something that the reader of a result should know. It is also in the result's `warnings`."""


class RunOptions(TypedDict, total=False):
    """The keywords that every function takes."""

    backend: Literal["auto", "gpu", "cpu", "reference"] | str | None
    dual: Literal["exact", "grid"] | str | None
    threads: int | None
    no_verify: bool | None
    progress: bool | Watcher | None


@dataclass(frozen=True)
class Run:
    """`RunOptions`, and what a search adds to them."""

    keywords: dict[str, Any]
    spent: float = 0.0
    """The seconds of any time limit that have gone already."""
    watcher: Watcher | None = None


class SearchOptions(TypedDict, total=False):
    """What kind of policy and of bound to search for."""

    penalty: float | None
    deterministic: bool | None
    stationary: bool | None
    memory: bool | None
    certify: bool | None
    gap: float | None
    time_limit: float | None


def run_from(options: Mapping[str, Any]) -> Run:
    return Run(typed(options, RUN) | ({"frontier": True} if "frontier_out" in options else {}))


@contextmanager
def watching(progress: Any) -> Iterator[Watcher | None]:
    """By default, a bar shows in a terminal and in a notebook."""
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if callable(progress) or progress is False:
        yield progress or None
        return
    if progress is not True:
        raise wrong_type("progress", "True, False or a function", progress)
    with tqdm(total=1, delay=_QUIET_START, leave=False, miniters=0, bar_format=_BAR) as bar:

        def show(stage: str, done: int, total: int, remark: str) -> None:
            bar.desc, bar.total, bar.n = stage, max(total, 1), done
            bar.last_print_n = min(bar.last_print_n, done)
            bar.set_postfix_str(remark, refresh=False)
            bar.update(0)

        yield show


@contextmanager
def running(options: Mapping[str, Any]) -> Iterator[Run]:
    run = run_from(options)
    with watching(options.get("progress")) as watcher:
        yield replace(run, watcher=watcher)


def warn(messages: Iterable[str]) -> tuple[str, ...]:
    """Issues the engine's warnings at the caller's line, and returns them as they were shown."""
    frame: FrameType | None = sys._getframe()
    level, package = 1, os.path.dirname(__file__)
    while frame is not None and os.path.dirname(frame.f_code.co_filename) == package:
        frame, level = frame.f_back, level + 1
    shown = tuple(map(_native.with_keywords, messages))
    for message in shown:
        warnings.warn(message, RcmdpWarning, stacklevel=level)
    return shown
