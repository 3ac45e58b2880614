"""Translating a sentence at a time."""

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.documents.words import sentence_spans
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.translation.line_stream import Line, LineStream, log_warnings
from fairseq_docnmt.translation.results import Translation


class Conversation:
    """From `Translator.conversation()`. It keeps only the sentences that the model reads, so its cost never grows."""

    def __init__(self, stream: LineStream) -> None:
        self._stream, self._count = stream, 0
        self._last: Line | None = None

    def translate(self, sentence: str) -> str:
        """The translation, given the sentences so far. A blank sentence stays blank, and changes nothing."""
        return self.review(sentence).translation

    def review(self, sentence: str) -> Translation:
        """`translate`, with the score, warnings and alternatives."""
        self._count += 1
        (line,) = self._stream.read([(self._count, Row((normalize(sentence),), False))])
        self._stream.translate([line])
        log_warnings([line.text.passage])
        self._last = line if normalize(sentence) else self._last
        return line.result(self._stream.options.nbest)

    def correct(self, translation: str) -> None:
        """Replace the last translation, so that a model that reads its earlier output follows this one."""
        if self._last is None:
            raise UserError("There is no translation to correct yet. Call translate() first.")
        if not (text := normalize(translation)):
            raise UserError("A correction cannot be blank. To start anew, take another conversation().")
        side, count = self._stream.ensemble.languages.output, len(self._last.examples)
        sentences = [text[start:end] for start, end in sentence_spans(text, side.language)] if count > 1 else [text]
        if len(sentences) == count:
            self._stream.documents.earlier_output[-count:] = side.encode(sentences)
        elif count:  # Its sentences cannot be matched with the source's, so it cannot be context.
            self._stream.earlier.clear()
