"""sentencepiece, set up to lose nothing."""

import io
import os
import re
from collections.abc import Iterable, Sequence

import sentencepiece

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.subwords import INSIDE_WORD, Fragment, Subwords

WORD_START = "\u2581"
# A literal U+2581 would come back as a space. It travels as a white-space byte, which normalised text never holds.
_LITERAL_WORD_START = "\x1f"
_MAX_SAMPLE_CHARACTERS = 4000


class SentencePieces(Subwords):
    file_name = "spm.{language}.model"

    def __init__(self, model: bytes | None) -> None:
        super().__init__(model)
        try:
            self.processor = sentencepiece.SentencePieceProcessor()
            self.processor.load_from_serialized_proto(model or b"")
        except RuntimeError:
            raise UserError("not a sentencepiece model. Give the .model file that spm_train wrote.") from None

    @staticmethod
    def learn(lines: Iterable[str], size: int) -> bytes:
        """Learn at most `size` pieces. Rare characters are spelled in bytes, so none is ever unknown."""
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=(line[:_MAX_SAMPLE_CHARACTERS] for line in lines),
                model_writer=model,
                model_type="bpe",
                vocab_size=max(size, 4),
                hard_vocab_limit=False,
                byte_fallback=True,
                normalization_rule_name="identity",
                max_sentence_length=4 * _MAX_SAMPLE_CHARACTERS,
                num_threads=min(os.cpu_count() or 1, 16),
                minloglevel=2,
            )
        except RuntimeError as error:
            least = re.search(r"required_chars\. \d+ vs (\d+)", str(error))
            if not least:
                raise UserError(f"sentencepiece could not learn from the training text: {error}") from None
            raise UserError(
                f"--vocab-size {size} cannot hold this text's alphabet and the 256 bytes. Use {least[1]} or more."
            ) from None
        return model.getvalue()

    def split(self, lines: Sequence[str]) -> list[list[str]]:
        literal = [line.replace(WORD_START, _LITERAL_WORD_START) for line in lines]
        if len(literal) == 1:  # For a list it starts threads, which takes longer than a line.
            return [self.processor.encode(literal[0], out_type=str)]
        return self.processor.encode(literal, out_type=str)

    def join(self, tokens: Sequence[str]) -> str:
        # A piece from outside this model, such as another language's, comes back with its mark.
        text = self.processor.decode_pieces(list(tokens)).replace(WORD_START, " ")
        return text.replace(_LITERAL_WORD_START, WORD_START)

    def is_between_words(self, before: str, after: str) -> bool:
        return after.startswith(WORD_START)

    def knows(self, token: str) -> bool:
        return not self.processor.is_unknown(self.processor.piece_to_id(token))

    def inventory(self) -> list[str]:
        processor = self.processor
        ordinary = (i for i in range(len(processor)) if not (processor.is_control(i) or processor.is_unknown(i)))
        # A piece with white space in it can never be produced, and would break a dictionary file.
        return [piece for piece in map(processor.id_to_piece, ordinary) if piece.split() == [piece]]

    def split_fragment(self, fragment: Fragment) -> list[str]:
        if fragment.starts_word:
            return self.split([fragment.text])[0]
        lead, whole = self.split([INSIDE_WORD, INSIDE_WORD + fragment.text])
        return whole[len(lead) :]
