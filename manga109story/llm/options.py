"""The options by which a command names its model. A command takes them as `**server: Unpack[ServerOptions]`."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

import tyro

CONCURRENCY = 8
TIMEOUT = 600.0  # Seconds. A server that answers one request at a time keeps the others waiting.


def flag(description: str, metavar: str | None = None) -> Any:
    """Shows a key of such a group of options as --model, and not as --server.model."""
    return tyro.conf.arg(help=description, metavar=metavar, prefix_name=False)


class ServerOptions(TypedDict, total=False):
    model: Annotated[str | None, flag("The model's name at the server, or with --local its Hub name or folder.")]
    base_url: Annotated[
        str | None, flag("An OpenAI-compatible server, such as https://api.openai.com/v1. Else $OPENAI_BASE_URL.")
    ]
    local: Annotated[bool, flag("Run the model here, with transformers.")]
    api_key_env: Annotated[
        str | None,
        flag(
            "The environment variable that holds this server's key. "
            "$OPENAI_API_KEY goes only to OpenAI and to $OPENAI_BASE_URL."
        ),
    ]


class SendingOptions(ServerOptions, total=False):
    """For a command that sends many requests."""

    input_price: Annotated[float | None, flag("The listed price of a million input tokens.")]
    output_price: Annotated[float | None, flag("The listed price of a million output tokens.")]
    budget: Annotated[
        float | None, flag("The most that this may cost, earlier runs included. Needs the prices. inf lifts it.")
    ]
    concurrency: Annotated[int, flag(f"The most requests in flight, if not {CONCURRENCY}.")]
    timeout: Annotated[float, flag(f"Seconds to wait for a reply, if not {TIMEOUT:g}.")]


def check_keywords(given: Mapping[str, Any], declared: type) -> None:
    """Refuse a mistyped keyword, which Python lets through `**`."""
    for keyword in given:
        if keyword not in declared.__annotations__:
            raise TypeError(f"got an unexpected keyword argument {keyword!r}")
