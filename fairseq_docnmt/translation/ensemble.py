"""One or more checkpoints, loaded to translate and score."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from fairseq_docnmt.checkpoints.checkpoint import Source, read_checkpoints, shared_languages
from fairseq_docnmt.checkpoints.corrections import passed_over_varieties, require_target_language
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.factory import require_precision
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.models.window import set_window
from fairseq_docnmt.modules.projections import Projections
from fairseq_docnmt.search.batch import batches_by_length
from fairseq_docnmt.search.members import context_of
from fairseq_docnmt.search.reference_scores import target_log_probs
from fairseq_docnmt.specification.context import ContextUse

logger = logging.getLogger(__name__)

_SCORING_TOKENS = 1000
_DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


@dataclass(frozen=True)
class Ensemble:
    models: list[Model]
    languages: Languages
    files: tuple[Path, ...] = ()
    """Every file that the ensemble was loaded from."""
    passed_over: frozenset[str] = frozenset()
    """The varieties, such as `pt-BR`, that a member would write if it were imported for them."""

    @classmethod
    def load(
        cls,
        paths: Source | Sequence[Source],
        *,
        data: str | Path | None = None,
        cpu: bool = False,
        dtype: str = "float32",
        context_window: int | None = None,
        maps_weights: bool = False,
    ) -> "Ensemble":
        """Build the members, and settle their window. `data` lends its dictionaries and pipeline to stock ones.

        With `maps_weights`, members on a CPU in float32 read their weights from the files, and must not be changed.
        """
        if dtype not in _DTYPES:
            raise UserError(f"--dtype is one of {', '.join(_DTYPES)}, not {dtype}.")
        checkpoints = read_checkpoints(paths)
        languages = shared_languages(checkpoints, data, "--data")
        if languages.target is None and not any(checkpoint.record for checkpoint in checkpoints):
            raise UserError(f"{data} holds one language, as --only-source leaves it. Give --data a folder with both.")
        if languages.target is None:
            raise UserError(f"{checkpoints[0]} predicts neighbours and cannot translate. Give it to --init-from.")
        if languages.source.pipeline is None:
            logger.warning(f"{checkpoints[0]} has no text pipeline: input and output are tokens between spaces")
        device = "cuda" if torch.cuda.is_available() and not cpu else "cpu"
        models = []
        for checkpoint in checkpoints:
            require_precision(checkpoint.spec, _DTYPES[dtype])
            require_target_language(checkpoint.record, checkpoint)
            model = checkpoint.build_model(languages, shares_weights=maps_weights)
            if (device, dtype) != ("cpu", "float32"):
                model.mapped_file = None
            set_window(model, context_window)
            model.make_generation_fast_()
            try:
                models.append(model.to(_DTYPES[dtype]).to(device))  # It may fit there only once it is cast.
            except torch.OutOfMemoryError:
                cure = "--dtype bfloat16, a larger GPU or --cpu" if dtype == "float32" else "a larger GPU or --cpu"
                raise UserError(f"The GPU's memory cannot hold {checkpoint} in {dtype}. Use {cure}.") from None
        files = (*(checkpoint.path for checkpoint in checkpoints), *(Path(data).glob("*") if data else ()))
        passed_over = frozenset(tag for checkpoint in checkpoints for tag in passed_over_varieties(checkpoint.record))
        return cls(models, languages, files, passed_over)

    @property
    def context(self) -> ContextUse:
        """All the context that any member reads."""
        return context_of(self.models)

    @property
    def max_target(self) -> int:
        return min(model.batch_format.budget.target for model in self.models)

    def takes(self, example: Example) -> bool:
        max_source = min(model.batch_format.budget.source for model in self.models)
        return len(example.source) <= max_source and example.target_length <= self.max_target

    def log_probs(self, examples: Sequence[Example], project: Projections | None = None) -> list[torch.Tensor]:
        """Return the natural log-probability of each token of each example's target."""
        formats = [model.batch_format for model in self.models]
        lengths = [max(max(len(f.source(e)), len(f.prefix(e)) + e.target_length) for f in formats) for e in examples]
        for number, example in enumerate(examples, 1):
            if not self.takes(example):
                raise UserError(f"Sentence {number} has more tokens than the model takes. Split it or leave it out.")
        found: dict[int, torch.Tensor] = {}
        for batch in batches_by_length(lengths, _SCORING_TOKENS, len(examples)):
            found.update(zip(batch, target_log_probs(self.models, [examples[i] for i in batch], project), strict=True))
        return [found[index] for index in range(len(examples))]

    def word_log_probs(
        self, sources: Sequence[str], prefixes: Sequence[str], project: Projections | None = None
    ) -> list[list[float]] | None:
        """Serve as the `WordScorer` of alignment. Signs count with the word that follows them."""
        if len(prefixes) >= self.max_target:
            return None
        encoded = self.languages.output.encode(prefixes)
        examples = [Example(ids, encoded[-1]) for ids in self.languages.source.encode(sources)]
        if not all(map(self.takes, examples)):
            return None
        ends = np.maximum.accumulate([0, *(min(len(ids), len(encoded[-1])) - 1 for ids in encoded)])
        totals = torch.stack(self.log_probs(examples, project)).clamp(min=-50).cumsum(1)  # (sources, tokens)
        return torch.nn.functional.pad(totals, (1, 0))[:, ends].diff(dim=1).tolist()
