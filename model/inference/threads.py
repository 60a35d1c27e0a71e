"""Work on several photos at once, so that decoding one overlaps the network's pass over another."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import Future, ThreadPoolExecutor


def stream_count(items: Iterable[object], threads: int) -> int:
    """Return how many items to work on at once. A few are done sooner in turn, each on all the threads."""
    is_few = isinstance(items, Sized) and len(items) < threads
    return 1 if is_few else threads


def map_ahead[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """Like `Executor.map`, but reads only a few items ahead, so that memory stays flat."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
