"""Shares the points of a sweep among Dask workers.

The model travels in a worker plugin. The scheduler hands that to each worker once, and to any that joins or
restarts later, so the sweep outlives every worker that it began with. Scattered data would not.
"""

import pickle
import threading
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ._arguments import wrong_type
from ._running import Run

try:
    from distributed import Client, Worker, WorkerPlugin, as_completed, get_worker
except ImportError as error:
    raise ImportError("client= needs Dask; install it with: pip install 'dask[distributed]'") from error

if TYPE_CHECKING:
    from ._sweep import Plan


class _Delivery(WorkerPlugin):
    """A pickled plan. It is opened by the first task, since a worker's event loop must not wait for that."""

    def __init__(self, pickled: bytes) -> None:
        self.content: Any = pickled
        self.is_over = False

    def setup(self, worker: Worker) -> None:
        self.lock = threading.Lock()

    def teardown(self, worker: Worker) -> None:
        self.is_over = True

    def plan(self) -> Any:
        with self.lock:
            if isinstance(self.content, bytes):
                self.content = pickle.loads(self.content).native
            return self.content


def _solve(name: str, index: int, run: Run) -> tuple[int, str]:
    delivery: Any = get_worker().plugins[name]

    def check(*_: object) -> None:
        if delivery.is_over:
            raise RuntimeError("the sweep was called off")

    return index, delivery.plan().solve(index, replace(run, watcher=check))


def solve_on(client: Any, plan: "Plan", indices: list[int], run: Run, finished: Callable[[int, str], None]) -> None:
    if not isinstance(client, Client):
        raise wrong_type("client", "a dask.distributed.Client", client)
    if not indices:
        return
    # Dask runs a task on each of a worker's threads.
    run = replace(run, keywords={"threads": 1, **run.keywords})
    name = f"rcmdp-sweep-{uuid.uuid4().hex}"
    client.register_plugin(_Delivery(pickle.dumps(plan, pickle.HIGHEST_PROTOCOL)), name=name)
    futures = []
    try:
        futures += [client.submit(_solve, name, index, run, key=(name, index)) for index in indices]
        for _, (index, result) in as_completed(futures, with_results=True):
            finished(index, result)
    finally:
        client.cancel(futures)
        client.unregister_worker_plugin(name)
