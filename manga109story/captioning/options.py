"""The options of `caption`, and checking those that it shares with `cast`."""

import math
import threading
from pathlib import Path
from typing import Annotated

from manga109story.errors import UsageError
from manga109story.llm.budget import Prices
from manga109story.llm.options import CONCURRENCY, TIMEOUT, SendingOptions, flag

MOST_CONCURRENCY = 1000  # Each request has a thread and a socket, of which many systems allow 1,024.


class CaptionOptions(SendingOptions, total=False):
    """None means that an option was not given. One that is named like a field of `Settings` sets that field."""

    batch: Annotated[
        bool | None, flag("Submit to the Batch API, at half the price, and exit. A later `caption NAME` collects.")
    ]
    per_panel: Annotated[bool, flag("Ask panel by panel in plain text, for a model too weak to answer in JSON.")]
    prompt: Annotated[
        Path | str | None,
        flag(
            "Draw the panel numbers on the page (the default), use the paper's plain form, or use a Jinja template.",
            metavar="numbered|paper|FILE",
        ),
    ]
    language: Annotated[str | None, flag("The language of the captions, if not English.")]
    translate: Annotated[bool, flag("Also translate each text into the captions' language.")]
    fields: Annotated[
        Path | str | None, flag("A file that declares extra fields for each panel or page.", metavar="FILE")
    ]
    context: Annotated[str | None, flag("Show each page the previous page's story from this other set.", metavar="SET")]
    temperature: Annotated[float | None, flag("The sampling temperature, if not the server's.")]
    max_tokens: Annotated[int | None, flag("The most tokens in one reply.")]
    reasoning_effort: Annotated[
        str | None, flag("How much a reasoning model thinks, in its server's terms, such as low.")
    ]


def concurrency_and_timeout(options: SendingOptions) -> tuple[int, float]:
    concurrency, timeout = options.get("concurrency", CONCURRENCY), options.get("timeout", TIMEOUT)
    if not 1 <= concurrency <= MOST_CONCURRENCY:
        raise UsageError(f"--concurrency must be from 1 to {MOST_CONCURRENCY}.")
    if not 0 < timeout <= threading.TIMEOUT_MAX:
        raise UsageError("--timeout must be a number of seconds above 0.")
    return concurrency, timeout


def prices_and_budget(
    options: SendingOptions, prices: Prices | None = None, budget: float | None = None
) -> tuple[Prices | None, float | None]:
    """Those of the options, or else the ones given here."""
    input_price, output_price = options.get("input_price"), options.get("output_price")
    if input_price is not None and output_price is not None:
        prices = Prices(input=input_price, output=output_price)
        if not (0 <= prices.input < math.inf and 0 <= prices.output < math.inf):
            raise UsageError("--input-price and --output-price must be zero or more.")
    elif input_price is not None or output_price is not None:
        raise UsageError("Give --input-price and --output-price together.")
    budget = budget if options.get("budget") is None else options["budget"]
    if budget is not None and not budget >= 0:
        raise UsageError("--budget must be zero or more.")
    if budget is not None and prices is None:
        raise UsageError("--budget needs --input-price and --output-price, the prices of a million tokens.")
    return prices, None if budget == math.inf else budget
