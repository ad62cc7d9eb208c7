"""An estimate of a text's length in T5 tokens, without its tokenizer. scripts/calibrate_t5.py measures the error."""

import re
import unicodedata

T5_LIMIT = 300  # The paper's cut-off.
# Long words are split. T5 knows no Japanese, so a whole run of it becomes a single unknown token.
PIECE = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,2}|\.{1,3}|[!-~]|[^\x00-\x7f]+")
TOKENS_PER_PIECE = 1.15  # Fitted on English captions with quoted Japanese.


def t5_tokens(text: str) -> int:
    pieces = len(PIECE.findall(unicodedata.normalize("NFKC", text)))
    return round(pieces * TOKENS_PER_PIECE) + 1  # The end token.
