"""sacreBLEU's BLEU, and its differences from the Perl scripts that papers cite."""

import re
import string
from collections.abc import Sequence

from sacrebleu.metrics import BLEU

from fairseq_docnmt.errors import UserError

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_NON_ASCII_SPACE = re.compile(r"[^\S \t\n\r\f\v]")
_PRIVATE_USE = 0xF0000
_IDEOGRAPH, _KANA = re.compile("[\u3400-\u9fff]"), re.compile("[\u3040-\u30ff]")
_OTHER_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff]")
"""Thai, Lao, Tibetan, Burmese and Khmer, whose spaces lie between phrases."""
_UNSEGMENTED_LETTERS = 8
_CJK_SHARE, _KANA_SHARE, _UNSEGMENTED_WORD_LENGTH = 0.2, 0.1, 3


class _PerlBleu(BLEU):
    """All three scripts lower-case A to Z only."""

    reads_bytes = True
    """Whether the script splits bytes, not characters, which makes a no-break space part of a word."""
    tokenizer_name, smoothing = "13a", "none"

    def __init__(self, lowercase: bool) -> None:
        super().__init__(lowercase, force=True, tokenize=self.tokenizer_name, smooth_method=self.smoothing)

    def _preprocess_segment(self, sent: str) -> str:
        if self.reads_bytes:
            sent = _NON_ASCII_SPACE.sub(lambda space: chr(_PRIVATE_USE + ord(space[0])), sent)
        return self.tokenizer(sent.translate(_ASCII_LOWER) if self.lowercase else sent)


class MtevalV11b(_PerlBleu):
    def _get_closest_ref_len(self, hyp_len: int, ref_lens: list[int]) -> int:
        return min(ref_lens)  # Its brevity penalty uses the shortest reference.


class MtevalV13a(_PerlBleu):
    reads_bytes, smoothing = False, "exp"


class MultiBleu(_PerlBleu):
    """It expects tokenised text."""

    tokenizer_name = "none"


_SCRIPTS = {"mteval-v11b": MtevalV11b, "mteval-v13a": MtevalV13a, "multi-bleu": MultiBleu}
VARIANTS = ("sacrebleu", *_SCRIPTS)


def make_bleu(variant: str, lowercase: bool, tokenize: str | None, reference: Sequence[str]) -> BLEU:
    text = " ".join(reference)
    ideographs, kana = len(_IDEOGRAPH.findall(text)), len(_KANA.findall(text))
    is_cjk = ideographs + kana > _CJK_SHARE * len(text)
    letters = len(_OTHER_UNSPACED.findall(text))
    is_unspaced = letters > _CJK_SHARE * len(text) and letters > _UNSEGMENTED_LETTERS * len(text.split())
    if variant not in VARIANTS:
        raise UserError(f"There is no BLEU variant {variant!r}. Choose from {', '.join(VARIANTS)}.")
    if variant in _SCRIPTS:
        if tokenize:
            raise UserError(f"{variant} has its own tokeniser. Use --tokenize only with --bleu sacrebleu.")
        if is_unspaced or (is_cjk and ideographs + kana > _UNSEGMENTED_WORD_LENGTH * len(text.split())):
            raise UserError(
                f"{variant} splits at spaces, which this reference lacks. Segment the text, or use "
                "--bleu sacrebleu with --tokenize zh, ja-mecab or char."
            )
        return _SCRIPTS[variant](lowercase)
    if is_cjk and not tokenize:
        tokenize = "ja-mecab" if kana > _KANA_SHARE * (ideographs + kana) else "zh"
    if is_unspaced and not tokenize:
        tokenize = "char"
    if tokenize and tokenize not in BLEU.TOKENIZERS:
        raise UserError(f"--tokenize {tokenize} is unknown. Choose from {', '.join(BLEU.TOKENIZERS)}.")
    try:
        return BLEU(lowercase, force=True, tokenize=tokenize)
    except (RuntimeError, ImportError) as error:
        reason = " ".join(str(error).split())
        raise UserError(f"The tokeniser {tokenize} cannot be used. {reason} Or use --tokenize char.") from None
