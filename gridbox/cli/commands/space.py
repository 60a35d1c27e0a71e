"""`gridbox space`: publishes the page as a Space."""

from ...space import publish_space


def run(repo_id: str, model: str, public: bool, hardware: str | None) -> None:
    print(publish_space(repo_id, model, private=not public, hardware=hardware))
