"""Translating a sentence at a time."""

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.translation.attempts import Sentence
from fairseq_docnmt.translation.results import Translation, log_findings
from fairseq_docnmt.translation.stream import Stream, line_passage


class Conversation:
    """One document, from `Translator.conversation()`. Of its sentences it keeps only those that the model reads."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._count = stream, 0
        self._last: list[Sentence] | None = None
        self._last_source = ""

    def translate(self, sentence: str) -> str:
        """Translate a sentence, given those so far. A blank sentence stays blank, and changes nothing."""
        return self.review(sentence).translation

    def review(self, sentence: str) -> Translation:
        """Do what `translate` does, and return the score, findings and alternatives too."""
        self._count += 1
        passage, sentences = self._stream.read(line_passage(self._count, Row((normalize(sentence),), False)))
        (translated,) = self._stream.translate([(passage, sentences)])
        log_findings([translated.passage])
        if passage.text:
            self._last, self._last_source = sentences, sentence
        return translated.result(self._stream.handling.nbest)

    def correct(self, translation: str) -> None:
        """Replace the last translation: as context for what follows, and in the translator's memory."""
        if self._last is None:
            raise UserError("There is no translation to correct yet. Call translate() first.")
        if not normalize(translation):
            raise UserError("A correction cannot be blank. To start anew, take another conversation().")
        if self._stream.recall:
            self._stream.recall.memory.remember(self._last_source, translation)
        if self._last and not self._stream.follow(self._last, normalize(translation)):
            self._stream.document += 1  # Its sentences cannot be matched with the source's, so it cannot be context.
