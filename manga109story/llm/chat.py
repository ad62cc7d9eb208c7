"""What is asked of a model and what comes back, whichever way the model runs."""

import re
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Protocol

from pydantic import Field

TokenCount = Annotated[int, Field(ge=0, lt=1 << 40)]

# For estimates. A page of 827×1170 is 1,105 tokens at OpenAI, and a little more for Qwen and Claude.
PIXELS_A_TOKEN = 850
BYTES_A_TOKEN = 3.2  # Of UTF-8, between English prose at 4 and XML or Japanese at under 3.

# Some chat templates write the opening tag themselves. JSON that merely quotes the closing one is left alone.
THINKING = re.compile(r"\A(?!\s*[{`]).*?</think>|\A\s*<think>.*", re.DOTALL)


@dataclass(frozen=True)
class Question:
    text: str
    max_tokens: int
    jpeg: bytes | None = None
    schema: dict[str, Any] | None = None
    """The JSON Schema of the reply, for a server that can enforce one."""
    sampling: dict[str, Any] = field(default_factory=dict)
    """Request parameters that the user chose, such as the temperature."""
    pixels: float = 0
    """The image's area, by which a question is priced before its image is made."""
    likely_tokens: int = 0
    """The likely length of the reply."""
    fixed_limit: bool = False
    """Whether the user chose `max_tokens`, so that it is never raised."""
    reminder: str = "Answer briefly."

    @property
    def input_tokens(self) -> int:
        """An estimate."""
        return round(len(self.text.encode()) / BYTES_A_TOKEN + self.pixels / PIXELS_A_TOKEN)

    def after(self, unusable: "Answer | None") -> "Question":
        """The next try. The same question would often get the same answer, so it gains room or a reminder."""
        if unusable and unusable.cut_off and not self.fixed_limit:
            return replace(self, max_tokens=2 * self.max_tokens)
        return replace(self, text=f"{self.text}\n\n{self.reminder}")


@dataclass(frozen=True)
class Answer:
    text: str
    cut_off: bool = False
    refusal: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class Model(Protocol):
    def ask(self, question: Question) -> Answer:
        """Make one attempt. See `faults` for what it raises."""

    def close(self) -> None: ...


def without_thinking(text: str) -> str:
    """A reply without the reasoning that some models put before it."""
    return THINKING.sub("", text).strip()
