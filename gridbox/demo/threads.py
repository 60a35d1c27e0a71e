"""Where slow work runs, so that it never holds up another visitor's request."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from .limits import MAX_HUB_CALLS

# Each of these threads may hold a whole photo in memory.
DETECTING = ThreadPoolExecutor(4, "gridbox-detecting")
DECODING = ThreadPoolExecutor(3, "gridbox-decoding")
UNPACKING = ThreadPoolExecutor(2, "gridbox-unpacking")
EXPORTING = ThreadPoolExecutor(1, "gridbox-exporting")  # it may wait for npm

_hub_calls = threading.Semaphore(MAX_HUB_CALLS)


async def run_on[Result](pool: ThreadPoolExecutor, work: Callable[..., Result], *arguments: Any) -> Result:
    return await asyncio.wrap_future(pool.submit(work, *arguments))


def detached[Result](work: Callable[[], Result]) -> Future[Result]:
    """Start work that may hang on a download. A pool's thread would then keep the server from stopping."""
    future = Future[Result]()
    future.set_running_or_notify_cancel()  # several requests may wait for it, and none may cancel it
    threading.Thread(target=_fulfil, args=(future, work), daemon=True).start()
    return future


def hub_call[Result](work: Callable[[], Result]) -> Future[Result]:
    """Start detached work of which visitors could ask for any amount."""
    if not _hub_calls.acquire(blocking=False):
        raise ConnectionError("Too many requests are waiting for the Hub. Try again in a minute.")
    future = detached(work)
    future.add_done_callback(lambda _: _hub_calls.release())
    return future


def _fulfil[Result](future: Future[Result], work: Callable[[], Result]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
