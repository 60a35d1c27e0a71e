"""The tally of what reading a dataset mended or left out."""

from collections import Counter, defaultdict

MAX_NAMED = 10


class Notes:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.names: dict[str, list[str]] = defaultdict(list)

    def count(self, note: str, times: int = 1) -> None:
        self.counts[note] += times

    def name(self, note: str, name: object) -> None:
        """Count a file that the user may want to look at."""
        self.counts[note] += 1
        self.names[note].append(str(name))

    def tally(self) -> Counter[str]:
        """Return each note that applies, with the first files that it is about, and its count."""
        return Counter({self._worded(note): times for note, times in self.counts.items() if times})

    def _worded(self, note: str) -> str:
        names = list(dict.fromkeys(self.names[note]))
        more = ", ..." if len(names) > MAX_NAMED else ""
        return f"{note} ({', '.join(names[:MAX_NAMED])}{more})" if names else note
