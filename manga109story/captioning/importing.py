"""The `import-captions` command."""


def import_captions() -> None:
    raise NotImplementedError
