"""Translating a sentence at a time."""

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.lines import normalize
from fairseq_docnmt.decoding.line_stream import Line, LineStream
from fairseq_docnmt.errors import UserError


class Conversation:
    """From `Translator.conversation()`. It keeps only the sentences that the model reads, so its cost never grows."""

    def __init__(self, stream: LineStream) -> None:
        self._stream, self._count = stream, 0
        self._last: Line | None = None

    def translate(self, sentence: str) -> str:
        """The translation, given the sentences so far. A blank sentence stays blank, and changes nothing."""
        self._count += 1
        (line,) = self._stream.read([(self._count, Row((normalize(sentence),), False))])
        (translation,) = self._stream.translate([line])
        self._last = line if line.examples else self._last
        return translation

    def correct(self, translation: str) -> None:
        """Replace the last translation, so that a model that reads its earlier output follows this one."""
        if self._last is None:
            raise UserError("There is no translation to correct yet. Call translate() first.")
        if not normalize(translation):
            raise UserError("A correction cannot be blank. To start anew, take another conversation().")
        if len(self._last.examples) > 1:  # Too long for the model, so it cannot be context as a whole either.
            self._stream.earlier.clear()
        else:
            self._stream.documents.earlier_output[-1:] = self._stream.ensemble.languages.output.encode(
                [normalize(translation)]
            )
