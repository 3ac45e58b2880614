"""Translating a sentence at a time."""

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.text.words import sentence_spans
from fairseq_docnmt.translation.attempts import Sentence
from fairseq_docnmt.translation.results import Translation, log_findings
from fairseq_docnmt.translation.stream import Stream, line_passage


class Conversation:
    """One document, from `Translator.conversation()`. It keeps only what the model reads, so its cost never grows."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._count = stream, 0
        self._last: list[Sentence] | None = None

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
            self._last = sentences
        return translated.result(self._stream.handling.nbest)

    def correct(self, translation: str) -> None:
        """Replace the last translation, so that a model that reads its earlier output follows this one."""
        if self._last is None:
            raise UserError("There is no translation to correct yet. Call translate() first.")
        text, target = normalize(translation), self._stream.handling.target
        if not text:
            raise UserError("A correction cannot be blank. To start anew, take another conversation().")
        spans = sentence_spans(text, target.language) if len(self._last) > 1 else [(0, len(text))]
        if len(spans) == len(self._last):
            for sentence, ids in zip(self._last, target.encode([text[start:end] for start, end in spans]), strict=True):
                self._stream.history.add_output(sentence, ids)
        elif self._last:  # Its sentences cannot be matched with the source's, so it cannot be context.
            self._stream.document += 1
