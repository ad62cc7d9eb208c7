"""The fields of `Config` as a command's flags."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Optional, TypeVar

import tyro

from reference_model.config import PAPER, TINY, Config

Function = TypeVar("Function", bound=Callable[..., Any])


def with_flags(names: Iterable[str]) -> Callable[[Function], Function]:
    """Declare a command's `**changes` as these fields of `Config`, so that each becomes a typed flag."""

    def declare(command: Function) -> Function:
        *parameters, _ = inspect.signature(command).parameters.values()
        for name in names:
            field = Config.model_fields[name]
            paper, tiny = getattr(PAPER, name), getattr(TINY, name)
            values = "" if paper == tiny == () else f"(paper: {paper}; tiny: {tiny})"
            flag = tyro.conf.arg(help=field.description, help_behavior_hint=values)
            kind = command.__annotations__[name] = Annotated[Optional[field.annotation], flag]  # noqa: UP045
            parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind))
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return command

    return declare
