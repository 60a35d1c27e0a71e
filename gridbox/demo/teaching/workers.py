"""The threads that work while nobody waits: one trains, one drafts, and one clears away."""

import logging
import threading
import time
from collections.abc import Callable

from ..limits import MAX_WAITING_TRAININGS
from .workspace import Workspace
from .workspaces import Workspaces

PRESENT_SECONDS = 30  # drafts are made only for someone who is looking
ABSENT_SECONDS = 300  # then a drafter's memory is freed
log = logging.getLogger(__name__)


class Workers:
    def __init__(self, workspaces: Workspaces) -> None:
        self.workspaces = workspaces
        self._queue: list[Workspace] = []  # the first is training
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=(step, pause), daemon=True)
            for step, pause in ((self._train, 0.1), (self._draft, 0.05), (workspaces.sweep, 60))
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join(timeout=4)  # a download cannot be interrupted

    def check_room(self) -> None:
        if len(self._queue) > MAX_WAITING_TRAININGS:
            raise ValueError(f"{MAX_WAITING_TRAININGS} trainings are waiting already. Try again later.")

    def enqueue(self, workspace: Workspace) -> int:
        """Make sure that the workspace's training, if any, gets its turn. Return how many come first."""
        with self._lock:
            if not workspace.is_training:
                return 0
            if workspace not in self._queue:
                self._queue.append(workspace)
            return self._queue.index(workspace)

    def cancel(self, workspace: Workspace) -> None:
        with self._lock:
            is_waiting = self.enqueue(workspace) > 0
            if training := workspace.training:
                training.cancelled.set()
                if is_waiting:
                    self._queue.remove(workspace)
                    training.end("cancelled")

    def _repeat(self, step: Callable[[], bool | None], pause: float) -> None:
        """Take steps until the server closes, and pause after each that found nothing to do."""
        while not self._closing.is_set():
            try:
                is_busy = step()
            except Exception:
                log.exception("Work in the background failed")
                is_busy = False
            if not is_busy:
                self._closing.wait(pause)

    def _train(self) -> bool:
        if not self._queue:
            return False
        try:
            if training := self._queue[0].training:
                training.run(self._closing)
        finally:
            with self._lock:
                del self._queue[0]
        return True

    def _draft(self) -> bool:
        """Take one step for each visitor in turn. A training's seconds count, so it gets the cores."""
        is_busy = False
        for workspace in self.workspaces.open_ones():
            away = time.monotonic() - workspace.visited
            if away < PRESENT_SECONDS and not self._closing.is_set():
                is_busy |= workspace.drafts.step(only_urgent=bool(self._queue))
            if away > ABSENT_SECONDS or (self._queue and workspace.drafts.student):
                workspace.drafts.rest()  # which stops the student
        return is_busy
