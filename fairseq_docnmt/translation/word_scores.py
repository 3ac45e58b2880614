"""A model's log-probability of each word of a translation, from which `documents.alignment` works."""

from collections.abc import Sequence

import numpy as np
import torch

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.translation.ensemble import Ensemble


def word_log_probs(ensemble: Ensemble, sources: Sequence[str], prefixes: Sequence[str]) -> list[list[float]] | None:
    """`prefixes` hold the translation up to the end of each word. Signs count with the word that follows them."""
    if len(prefixes) >= ensemble.max_target:
        return None
    encoded = ensemble.languages.output.encode(prefixes)
    examples = [Example(ids, encoded[-1]) for ids in ensemble.languages.source.encode(sources)]
    if not all(map(ensemble.takes, examples)):
        return None
    ends = np.maximum.accumulate([0, *(min(len(ids), len(encoded[-1])) - 1 for ids in encoded)])
    totals = torch.nn.functional.pad(torch.stack(ensemble.log_probs(examples)).clamp(min=-50).cumsum(1), (1, 0))
    return totals[:, ends].diff(dim=1).tolist()
