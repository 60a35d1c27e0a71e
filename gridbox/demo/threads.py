"""Where slow work runs, so that it never holds up another visitor's request."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from .limits import MAX_HUB_CALLS

Result = TypeVar("Result")

# Each of these threads may hold a whole photo in memory.
DETECTING = ThreadPoolExecutor(4, "gridbox-detecting")
DECODING = ThreadPoolExecutor(3, "gridbox-decoding")
UNPACKING = ThreadPoolExecutor(2, "gridbox-unpacking")

_hub_calls = threading.Semaphore(MAX_HUB_CALLS)


async def run_on(pool: ThreadPoolExecutor, work: Callable[..., Result], *arguments: Any) -> Result:
    return await asyncio.wrap_future(pool.submit(work, *arguments))


def detached(work: Callable[[], Result]) -> Future[Result]:
    """Start work that may hang on the Hub. A pool's thread would then keep the server from stopping."""
    if not _hub_calls.acquire(blocking=False):
        raise ConnectionError("Too many requests are waiting for the Hub. Try again in a minute.")
    future = Future[Result]()
    future.set_running_or_notify_cancel()  # several requests may wait for it, and none may cancel it
    threading.Thread(target=partial(_fulfil, future, work), daemon=True).start()
    return future


def _fulfil(future: Future[Result], work: Callable[[], Result]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
    finally:
        _hub_calls.release()
