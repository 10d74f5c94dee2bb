"""Shares work among threads that each hold their own connections."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")
W = TypeVar("W")
R = TypeVar("R")


def share_out(
    tasks: Iterable[T],
    work: Callable[[W, T], R],
    own: W,
    another: Callable[[], AbstractContextManager[W]],
    threads: int,
) -> list[R]:
    """Does the tasks, and returns their results in the order in which they end.

    After a failure no further task begins.

    With one thread or one task, the work is done here, on `own`.
    """
    rest = iter(tasks)
    first = list(islice(rest, threads))
    waiting = chain(first, rest)
    results = list[R]()
    if len(first) <= 1:
        return [work(own, task) for task in waiting]
    taking = threading.Lock()
    stop = threading.Event()
    failures = list[BaseException]()

    def take() -> T | None:
        with taking:
            return None if stop.is_set() else next(waiting, None)

    def serve() -> None:
        with ExitStack() as stack:
            try:
                worker = stack.enter_context(another())
                while (task := take()) is not None:
                    results.append(work(worker, task))
            except BaseException as error:
                failures.append(error)
                stop.set()

    with ThreadPoolExecutor(threads) as pool:
        try:
            wait([pool.submit(serve) for _ in first])
        finally:
            stop.set()
    if failures:
        # The later ones may only be its consequences.
        raise failures[0]
    return results
