"""Reading subwords roughly as text, where their pipeline is not at hand."""

from fairseq_docnmt.text.bpe import CONTINUES
from fairseq_docnmt.text.sentencepieces import WORD_START


def spaced(tokens: list[str]) -> list[str]:
    """Put a space before each token that starts a word, whichever way the subwords mark that."""
    if any(token.startswith(WORD_START) for token in tokens):
        return [token.replace(WORD_START, " ") for token in tokens]
    pairs = zip(["", *tokens], tokens, strict=False)
    return [token if before.endswith(CONTINUES) else f" {token}" for before, token in pairs]
