"""What is asked of a model and what comes back, whichever way the model runs."""

import re
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Protocol

from pydantic import Field

TokenCount = Annotated[int, Field(ge=0, lt=1 << 40)]

# For estimates. A page of 827×1170 is 1,105 tokens at OpenAI, and a little more for Qwen and Claude.
PIXELS_A_TOKEN = 850
BYTES_A_TOKEN = 3.2  # Of UTF-8, between English prose at 4 and XML or Japanese at under 3.

THINKING_TOKENS = 4096  # Room for a reasoning model to think before a short answer.
MOST_TOKENS = 16_384  # How far a limit grows by itself. Many models take no larger one.

# The marks of Qwen and DeepSeek, Gemma (two kinds), Magistral, Kimi and gpt-oss.
OPENS_THINKING = r"<(think|thinking|thought|reasoning)>|<\|channel>thought|\[THINK\]|◁think▷|<\|channel\|>analysis"
ENDS_THINKING = r"</(think|thinking|thought|reasoning)>|<channel\|>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>"
# Some chat templates write the opening mark themselves. JSON that merely quotes the closing one is left alone.
THINKING = re.compile(rf"\A(?!\s*[{{`]).*?({ENDS_THINKING})|\A\s*({OPENS_THINKING}).*", re.DOTALL)
# Thinking that was cut off may then have neither mark, and is known only by how it starts.
UNMARKED_THINKING = re.compile(
    r"\W*(ok(ay)?,|alright,|hmm|got it|so, |let me|let['’]s|first, (i|let)"
    r"|(i|we) (need|have) to|the user|thinking process)",
    re.IGNORECASE,
)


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
    reminder: str = "Answer briefly, and in your own words."

    @property
    def input_tokens(self) -> int:
        """An estimate."""
        return round(len(self.text.encode()) / BYTES_A_TOKEN + self.pixels / PIXELS_A_TOKEN)

    def with_reminder(self) -> "Question":
        return self if self.text.endswith(self.reminder) else replace(self, text=f"{self.text}\n\n{self.reminder}")

    def with_more_room(self) -> "Question":
        """The question for a reply that was cut off. Where the limit cannot grow, the reminder asks for less."""
        if self.fixed_limit or self.max_tokens >= MOST_TOKENS:
            return self.with_reminder()
        return replace(self, max_tokens=min(2 * self.max_tokens, MOST_TOKENS))

    def with_room_to_think(self) -> "Question":
        return self if self.fixed_limit else replace(self, max_tokens=max(self.max_tokens, THINKING_TOKENS))


@dataclass(frozen=True)
class Answer:
    text: str
    cut_off: bool = False
    refusal: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    from_ollama: bool = False

    @property
    def usage(self) -> dict[str, int | None]:
        """As it is stored."""
        return {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens}

    @property
    def only_thought(self) -> bool:
        """Whether the model used all its tokens before it began the answer."""
        return self.cut_off and not self.text


class Model(Protocol):
    def ask(self, question: Question) -> Answer:
        """Make one attempt. See `faults` for what it raises."""

    def close(self) -> None: ...


def without_thinking(text: str, cut_off: bool = False) -> str:
    """A reply without the reasoning that some models put before it."""
    answer, marked = THINKING.subn("", text.strip(), count=1)
    if cut_off and not marked and UNMARKED_THINKING.match(answer) and not answer.endswith("}"):
        return ""
    return answer.strip()
