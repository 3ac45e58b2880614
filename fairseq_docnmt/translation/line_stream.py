"""Lines of raw text on their way through a model, with the context that each leaves for the next."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import named_characters
from fairseq_docnmt.documents.passage import MARK, Markup, Passage
from fairseq_docnmt.documents.protection import protect, protect_characters, settle
from fairseq_docnmt.documents.segmentation import Joined, Segmented
from fairseq_docnmt.documents.sentence import Handling, Output, Sentence
from fairseq_docnmt.documents.words import has_words
from fairseq_docnmt.search.documents import DocumentStream
from fairseq_docnmt.search.generator import DocumentGenerator
from fairseq_docnmt.search.members import Hypothesis
from fairseq_docnmt.text.long_lines import split_long_line
from fairseq_docnmt.translation.alphabet import Alphabet
from fairseq_docnmt.translation.ensemble import Ensemble
from fairseq_docnmt.translation.options import DecodingOptions
from fairseq_docnmt.translation.results import Alternative, Translation

logger = logging.getLogger(__name__)

_PIECE_TOKENS = 100
"""Models have seen few sentences that are longer, whatever their positions allow."""
_LINES_NAMED = 10
_CUT = "the output reached the length limit, and may be cut short"


@dataclass
class Line:
    """Or a passage of a whole file."""

    text: Segmented
    examples: list[Example] = field(default_factory=list)
    """One for each of its sentences."""
    joined: list[Joined] = field(default_factory=list)

    def result(
        self, nbest: int | None, expand: Callable[[Markup], str] = lambda parts: "".join(map(str, parts))
    ) -> Translation:
        passage = self.text.passage
        source, *texts = (
            passage.write(text, str, expand).strip() for text in (passage.text, *(j.text for j in self.joined))
        )
        alternatives = [Alternative(text, joined.score) for text, joined in zip(texts, self.joined, strict=True)]
        warnings = list(dict.fromkeys(passage.warnings))
        return Translation(
            passage.line, source, texts[0], self.joined[0].score, warnings, alternatives if nbest else []
        )


class LineStream:
    def __init__(
        self, ensemble: Ensemble, generator: DocumentGenerator, options: DecodingOptions, handling: Handling
    ) -> None:
        self.ensemble, self.generator, self.options, self.handling = ensemble, generator, options, handling
        self.alphabet = Alphabet(ensemble.languages.source)
        self.earlier: deque[Example] = deque(maxlen=ensemble.depth)
        """The last sentences of the open document."""
        self.output_depth, self.max_source = generator.output_depth, generator.max_source
        self.documents = DocumentStream(self)
        self.fell_back: Counter[bool] = Counter()
        """Of the sentences that had context in a window, how many took their own translation, and how many not."""
        self._sentences: list[Sentence] = []

    def read(self, chunk: Sequence[tuple[int, Row]]) -> Iterator[Line]:
        """Numbered rows, each with the context that those before it give."""
        passages = [Passage(number) for number, _ in chunk]
        for passage, (_, row) in zip(passages, chunk, strict=True):
            passage.add_text(row.texts[0])
        openings = [row.opens_document or row.is_separator for _, row in chunk]
        return self.read_passages(passages, openings, self.options.paragraphs)

    def read_passages(self, passages: Sequence[Passage], openings: Sequence[bool], splits: bool) -> Iterator[Line]:
        for passage in passages:
            self._mark_up(passage)
        texts = [Segmented(passage, self.handling, splits) for passage in passages]
        encoded = iter(self._encode([sentence for text in texts for sentence in text.sentences]))
        for text, opens_document in zip(texts, openings, strict=True):
            if opens_document:
                self.earlier.clear()
            line, sources = Line(text), [next(encoded) for _ in text.sentences]
            if (longest := max(map(len, sources), default=0)) > self.max_source:
                line = Line(Segmented(text.passage, replace(self.handling, split_long=self._split_long), splits))
                sources = self._encode(line.text.sentences)
                text.passage.warnings.append(
                    f"has {longest} tokens, more than the model's {self.max_source}, so it is translated in "
                    f"{len(sources)} pieces"
                )
            for ids in sources:
                line.examples.append(Example(ids, source_before=[example.source for example in self.earlier]))
                if self.earlier:
                    self.earlier[-1].source_after = ids
                self.earlier.append(line.examples[-1])
            yield line

    def _encode(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        return self.ensemble.languages.source.encode([sentence.wording or "" for sentence in sentences])

    def _split_long(self, sentence: str) -> list[str]:
        def size(text: str) -> int:
            return len(self.ensemble.languages.source.encode([MARK.sub(" X1234 ", text)])[0])

        if size(sentence) <= self.max_source:
            return [sentence]
        return split_long_line(sentence, lambda piece: size(piece) <= min(self.max_source, _PIECE_TOKENS))

    def translate(self, lines: Sequence[Line]) -> None:
        """Each line gets its translations, and its passage the best one and the warnings."""
        self._sentences = [sentence for line in lines for sentence in line.text.sentences]
        examples = [example for line in lines for example in line.examples]
        for index, example in enumerate(examples):
            example.index = index
        best = [hypotheses[0] for hypotheses in self.documents.translate(examples)]
        self.fell_back.update(hypothesis["fell_back"] for hypothesis in best if "fell_back" in hypothesis)
        for line in lines:
            warnings = line.text.passage.warnings
            for example in line.examples:
                example.target = best[example.index]["tokens"].cpu().numpy()
                if pieces := best[example.index].get("pieces"):
                    warnings.append(self.generator.note_on_pieces(pieces))
                warnings += [_CUT] * best[example.index]["is_cut"]
            line.joined = line.text.join()
            rare = self.alphabet.spelled_in_bytes(line.text.passage.text) if self.handling.guards else []
            if lost := [character for character in rare if character not in line.joined[0].text]:
                warnings.append(_cannot_read(lost))

    def decode_all(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        """For `DocumentStream`. A sentence is settled, after any further tries, before it becomes context."""
        waiting = list(examples)
        while waiting:
            for example, hypotheses in zip(waiting, self.generator.decode_all(waiting), strict=True):
                self._sentences[example.index].take(map(self._output, hypotheses))
            waiting = [example for example in waiting if self._sentences[example.index].wording is not None]
            sources = self._encode([self._sentences[example.index] for example in waiting])
            waiting = [
                replace(e, source=ids) for e, ids in zip(waiting, sources, strict=True) if len(ids) <= self.max_source
            ]
        return [[cast(Hypothesis, self._sentences[e.index].candidates[0].output.hypothesis)] for e in examples]

    def _output(self, hypothesis: Hypothesis) -> Output:
        ids = hypothesis["tokens"].tolist()
        text = self.ensemble.languages.output.decode(ids, keep_tokenized=self.options.keep_tokenized)
        return Output(text, float(hypothesis["positional_scores"].sum()), len(ids), hypothesis)

    def _mark_up(self, passage: Passage) -> None:
        if not self.handling.bare:
            protect(passage)
        is_checked = self.handling.guards or not self.handling.bare or self.ensemble.languages.source.can_grow
        text = passage.text if is_checked and has_words(passage.text) else ""
        unknown, rare = self.alphabet.unknown(text), self.alphabet.spelled_in_bytes(text)
        if unknown:
            passage.warnings.append(_cannot_read(unknown))
        if (unknown or rare) and not self.handling.bare:
            protect_characters(passage, {*unknown, *rare})
        settle(passage)


def _cannot_read(characters: Sequence[str]) -> str:
    return f"the model cannot read {named_characters(characters)}"


def log_warnings(passages: Sequence[Passage]) -> None:
    for passage in passages:
        for warning in dict.fromkeys(passage.warnings):
            if warning != _CUT:
                logger.warning(f"line {passage.line}{'' if warning.startswith(('has ', 'needs ')) else ':'} {warning}")
    if cut := [str(passage.line) for passage in passages if _CUT in passage.warnings]:
        named = ", ".join(cut[:_LINES_NAMED]) + (f" and {len(cut) - _LINES_NAMED} more" if cut[_LINES_NAMED:] else "")
        logger.warning(f"{_CUT}, in line {named}; see --max-len")
