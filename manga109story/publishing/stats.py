"""The `stats` command."""


def stats() -> None:
    raise NotImplementedError
