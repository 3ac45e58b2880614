"""Raw documents in, raw translations out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from fairseq_docnmt.checkpoints.checkpoint import Source, read_checkpoints
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.markup.glossary import Glossary
from fairseq_docnmt.memory.memory import Memory
from fairseq_docnmt.memory.sources import listed
from fairseq_docnmt.search.search import USUAL_LIMITS, Search
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.translation.conversation import Conversation
from fairseq_docnmt.translation.ensemble import Ensemble
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.options import DecodingKeywords, DecodingOptions
from fairseq_docnmt.translation.results import Translation
from fairseq_docnmt.translation.stream import Stream


class Translator:
    """`Translator.load("A.pt").translate([["One sentence.", "The next."], ["Another document."]])`"""

    def __init__(self, ensemble: Ensemble, options: DecodingOptions) -> None:
        self.ensemble, self.options = ensemble, options
        source, target = ensemble.languages.source, ensemble.languages.output
        terms = options.glossary
        glossary = None if terms is None else Glossary.load(terms, source.language, target.language)
        limits: dict[str, Any] = {"max_len_b": options.max_len} if options.max_len else USUAL_LIMITS
        self.search = Search(
            ensemble.models,
            target.dictionary,
            beam_size=options.beam,
            len_penalty=options.lenpen,
            batch_size=options.batch_size,
            stock=options.stock_generator,
            int8=options.int8,
            cuda_graphs=options.cuda_graphs,
            prune=options.margin,
            prunes_only_to_shrink=options.prune is None,
            **limits,
        )
        is_tokenized = options.keep_tokenized or source.pipeline is None
        bare, guards = options.bare or is_tokenized, not (options.no_guards or is_tokenized)
        scorer = partial(ensemble.word_log_probs, project=self.search.scorers.projections)
        self.handling = Handling(source, target, bare, guards, options.keep_tokenized, glossary, options.nbest, scorer)
        self.memory = Memory(ensemble.models, source, target, bare).load(listed(options.memory))

    @classmethod
    def load(
        cls,
        *paths: Source | Sequence[Source],
        data: str | Path | None = None,
        cpu: bool = False,
        dtype: str = "float32",
        **options: Unpack[DecodingKeywords],
    ) -> "Translator":
        """Load a checkpoint, or several as an ensemble. `options` are the fields of `DecodingOptions`."""
        decoding = DecodingOptions(**options)
        checkpoints = [checkpoint for entry in paths for checkpoint in read_checkpoints(entry)]
        window = decoding.context_window
        ensemble = Ensemble.load(checkpoints, data=data, cpu=cpu, dtype=dtype, context_window=window, maps_weights=True)
        return cls(ensemble, decoding)

    def translate(self, documents: Iterable[Sequence[str]]) -> list[list[str]]:
        """Translate documents, each a list of sentences, into the same shape. A blank sentence stays blank."""
        return [[line.translation for line in document] for document in self.review(documents)]

    def review(self, documents: Iterable[Sequence[str]]) -> list[list[Translation]]:
        """Do what `translate` does, and return each sentence's score, findings and alternatives too."""
        documents = [documents] if isinstance(documents, str) else list(documents)
        if any(isinstance(document, str) for document in documents):
            raise UserError('Give a list of documents, each a list of sentences: translate([["One.", "Two."]]).')
        rows = (Row((normalize(line),), index == 0) for document in documents for index, line in enumerate(document))
        lines = iter(list(self._stream().review_lines(rows)))
        return [[next(lines) for _ in document] for document in documents]

    def conversation(self) -> Conversation:
        """Start a new document, to translate a sentence at a time."""
        return Conversation(self._stream())

    def remember(self, source: str, target: str) -> None:
        """Add a translation to the memory, ahead of all others. It counts from the next sentence on."""
        self.memory.remember(source, target)

    def _stream(self) -> Stream:
        return Stream(self.search, self.handling, self.options.splits, memory=self.memory)


def translate_to_measure(
    ensemble: Ensemble, options: DecodingOptions | None, rows: Iterable[Row], *, is_quiet: bool = False
) -> list[str]:
    """Translate each row's source with the model alone, as fairseq-generate does, for what judges a model."""
    translator = Translator(ensemble, replace(options or DecodingOptions(), bare=True, no_guards=True))
    return [line.translation for line in translator._stream().review_lines(rows, is_quiet=is_quiet)]
