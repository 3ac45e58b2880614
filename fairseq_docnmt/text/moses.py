"""Moses tokenising and truecasing, through sacremoses."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from sacremoses import MosesDetokenizer, MosesDetruecaser, MosesTokenizer, MosesTruecaser

_GLUE = "\ufdd0"  # A Unicode noncharacter, which marks a side of a token that takes no space.
_GLUED = re.compile(f"[ {_GLUE}]*{_GLUE}[ {_GLUE}]*")
_ENGLISH_CLITICS = {"s", "t", "d", "m", "re", "ve", "ll"}
_ELISIONS = {"c", "d", "j", "l", "m", "n", "o", "s", "t", "qu", "jusqu", "lorsqu", "puisqu", "aujourd", "dell", "un"}
_CLOSERS = {"“": "”", "„": "“”", "‘": "’", "‚": "‘’"}


class Moses:
    def __init__(self, language: str, escape: bool = False, splits_hyphens: bool = False) -> None:
        self.language = re.split("[-_]", language)[0].lower()
        self.escape, self.splits_hyphens = escape, splits_hyphens
        self.tokenizer = MosesTokenizer(self.language)
        self.detokenizer = MosesDetokenizer(self.language)

    def tokenize(self, line: str) -> str:
        return " ".join(self.tokenizer.tokenize(line, self.splits_hyphens, escape=self.escape))

    def detokenize(self, line: str) -> str:
        tokens = list(self._glue_curly_quotes(line.split()))
        return _GLUED.sub("", self.detokenizer.detokenize(tokens, unescape=self.escape))

    def _glue_curly_quotes(self, tokens: list[str]) -> Iterator[str]:
        """sacremoses spaces curly quotes as if they were straight, though their shape tells the side."""
        awaited: list[str] = []
        for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
            closes = bool(awaited) and token in awaited[-1]
            if token == "’" and self._is_inside_word(before, after, closes):
                yield _GLUE + token + _GLUE
            elif closes or token in ("”", "’"):
                awaited = awaited[:-1] if closes else awaited
                yield _GLUE + token
            elif token in _CLOSERS:
                awaited.append(_CLOSERS[token])
                yield token + _GLUE
            else:
                yield token

    def _is_inside_word(self, before: str, after: str, could_close: bool) -> bool:
        if not (before[-1:].isalnum() and after[:1].isalnum()):
            return False
        if after.lower() in _ENGLISH_CLITICS or before.lower().rpartition("-")[2] in _ELISIONS:
            return True
        return not could_close and not (self.language == "en" and before.endswith("s"))


class Truecaser(MosesTruecaser):
    """Gives the first word of a sentence its usual case. The model is in Moses' file format."""

    split_xml = staticmethod(str.split)  # Angle brackets are text here.

    def __init__(self, model: bytes) -> None:
        with tempfile.NamedTemporaryFile() as file:
            file.write(model)
            file.flush()
            super().__init__(load_from=file.name)
        self.detruecaser = MosesDetruecaser()

    @staticmethod
    def learn(lines: Iterable[str]) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model")
            MosesTruecaser().train((line.split() for line in lines), save_to=str(path))
            return path.read_bytes() + b"\n"

    def apply(self, line: str) -> str:
        return self.truecase(line, return_str=True, use_known=True)

    def restore(self, line: str) -> str:
        return self.detruecaser.detruecase(line, return_str=True)
