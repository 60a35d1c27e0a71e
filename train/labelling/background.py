"""Trains the student in the background, and out of the way of calls that someone waits for."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from .examples import Example, Objects
from .student import Round, Student

FIRST_ROUND = 3  # photos with objects
NEW_FOR_A_ROUND = 0.3  # share of the photos that the student has not seen
LONGEST_PAUSE = 2.0  # seconds between two steps, so that a busy process still trains
log = logging.getLogger(__name__)

_one_round_at_a_time = threading.Lock()
_foreground = threading.Condition()
_foreground_calls = 0


@contextmanager
def foreground() -> Iterator[None]:
    """Pause every student meanwhile. Two sets of PyTorch's threads on the same cores slow both many times."""
    global _foreground_calls
    with _foreground:
        _foreground_calls += 1
    try:
        yield
    finally:
        with _foreground:
            _foreground_calls -= 1
            _foreground.notify_all()


class School:
    """Holds the latest `student`. Its owner lets one thread at a time call `update` and `start_over`."""

    def __init__(self) -> None:
        self.student: Student | None = None
        self.taught: dict[str, Objects] = {}  # what the latest round was given, by the photos' digests
        self._thread: threading.Thread | None = None
        self._stop, self._handover = threading.Event(), threading.Lock()

    def update(self, examples: Mapping[str, Example]) -> None:
        """Begin a round, if none is under way and there is enough to learn."""
        new = len(examples.keys() - self.taught.keys())
        is_outdated = any(examples[key].objects is not objects for key, objects in self.taught.items())
        if sum(bool(example.objects.labels) for example in examples.values()) < FIRST_ROUND:
            self.start_over()
        elif (is_outdated or new >= NEW_FOR_A_ROUND * len(examples)) and self.wait(0):
            self.taught = {key: example.objects for key, example in examples.items()}
            lesson = Round(self.student, list(examples.values()))
            self._thread = threading.Thread(
                target=self._run, args=(lesson, self._stop), name="gridbox-student"
            )
            self._thread.start()

    def start_over(self) -> None:
        """Drop the student, and the round under way."""
        with self._handover:
            self._stop.set()
            self.student, self.taught, self._thread, self._stop = None, {}, None, threading.Event()

    def wait(self, seconds: float | None) -> bool:
        """Return whether the round under way, if any, ended in time."""
        if thread := self._thread:
            thread.join(seconds)
        return not (thread and thread.is_alive())

    def _run(self, lesson: Round, stop: threading.Event) -> None:
        # A daemon thread that is inside PyTorch aborts the exit, so this one ends by itself.
        def is_wanted() -> bool:
            with _foreground:
                _foreground.wait_for(lambda: not _foreground_calls, LONGEST_PAUSE)
            return threading.main_thread().is_alive() and not stop.is_set()

        try:
            with _one_round_at_a_time:
                if not (is_wanted() and all(is_wanted() for _ in lesson.steps())):
                    return
        except (OSError, FloatingPointError) as error:
            log.warning("The drafts go on without this round of the small model: %s", error)
            return
        with self._handover:
            if not stop.is_set():
                self.student = lesson.result()
