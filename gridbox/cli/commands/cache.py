"""`gridbox cache`: shows or empties the cache."""

from gridbox.model.environment import GB, cache_folder, cache_limit
from gridbox.train.features.cache import cache_size, clear_cache


def run(clear: bool) -> None:
    limit = cache_limit()
    if clear:
        print(f"Freed {clear_cache() / GB:.2f} GB")
    print(f"{cache_folder()}: {cache_size() / GB:.2f} GB, of at most {limit / GB:g}")
