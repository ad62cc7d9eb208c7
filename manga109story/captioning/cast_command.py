"""The `cast` command."""


def cast() -> None:
    raise NotImplementedError
