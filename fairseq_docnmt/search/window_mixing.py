"""A window's distribution, mixed with that of the sentence alone, which always decides where the output ends.

A model that has never seen two sentences together leans towards a full stop after the earlier one, and most of its
other changes of mind are noise. So its window only chooses between similar words. A trained window may move any token.
"""

import math
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_docnmt.data.languages import EOS
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.adapters import whole_weight
from fairseq_docnmt.modules.products import Projection
from fairseq_docnmt.search.members import format_of
from fairseq_docnmt.text.sentencepieces import WORD_START

Mixing = Callable[[Tensor, Projection], Tensor]
"""Takes features, (sentences, in the window and alone, beam, width), and the output layer.

Returns logits, (sentences * beam, vocabulary).
"""

MOST_GAIN = 2.0
"""The most that a trained window moves a token's log-probability, in nats and either way."""
CANDIDATES = 8
"""An untrained window chooses among so many tokens, the likeliest for the sentence alone."""
UNLIKE, ALIKE = 3.5, 7.0
"""Cosines of two words, in standard deviations of a random pair's. Between them, the window's say rises from 0 to 1."""
NOISE, PRONOUN_NOISE = 1.25, 0.3
"""A change in the log-odds of two words, or of two pronouns, of up to so many nats is ignored."""
PRONOUNS = frozenset(
    "il elle ils elles er sie es ihn él ella ellos ellas ele ela eles elas lui lei esso essa el ea ei "  # noqa: SIM905
    "he she it hij zij han hon hun den det on ona ono oni ony он она оно він вона воно 他 她 它".split()
)
"""Those of the third person, whose gender a sentence alone can only guess. Languages share it, as rivals are alike."""
EMPHASIS = 4.0
"""The factor on the rest of that change: an untrained window points the right way, but not far enough."""
MOST_SHIFT = 4.0
"""The most that the log-odds of two words then move, in nats."""
_SAMPLED_ROWS = 4096
_RIDGE = 0.01
_NEVER = -1e4


def mixing_for(model: Model) -> Mixing:
    """Return the way in which this model's window is mixed. It holds for as long as the weights stay as they are."""
    if not format_of(model).window_is_untrained:
        return mix_trained_window
    dictionary = model.decoder.dictionary
    is_word = _has_letters(tuple(dictionary.symbols)).clone()
    is_word[: dictionary.nspecial] = False
    is_pronoun = _is_pronoun(tuple(dictionary.symbols))
    return WordChoice(whole_weight(model.decoder.output_projection).detach(), is_word, is_pronoun)


def mix_trained_window(features: Tensor, project: Projection) -> Tensor:
    logits = project(features.flatten(0, 2)).unflatten(0, features.shape[:3])
    return mix_window(logits[:, 0], logits[:, 1]).flatten(0, 1)


def mix_window(in_window: Tensor, alone: Tensor) -> Tensor:
    """Turn two tensors of logits, (..., vocabulary), into log-probabilities. Both may be overwritten."""
    in_window, alone = in_window.float(), alone.float()
    ending = alone[..., EOS].clone()
    in_window[..., EOS].fill_(_NEVER)
    alone[..., EOS].fill_(_NEVER)
    going_on = alone.logsumexp(-1)
    total = torch.logaddexp(going_on, ending)
    gain = in_window.log_softmax(-1).sub_(alone).add_(going_on[..., None]).clamp_(-MOST_GAIN, MOST_GAIN)
    log_probs = gain.add_(alone).log_softmax(-1).add_((going_on - total)[..., None])
    log_probs[..., EOS] = ending - total
    return log_probs


class WordChoice:
    """The `Mixing` of an untrained window, which moves probability only between similar words that fit the sentence.

    Punctuation, numbers, the end and every unlikely token keep the probability that the sentence alone gives them.
    Words are similar if their rows of the output layer are, as those of "il" and "elle". No shape depends on the data.
    """

    def __init__(self, weight: Tensor, is_word: Tensor, is_pronoun: Tensor) -> None:
        """`weight` is the output layer's, (vocabulary, width), or (models, vocabulary, width) for a stack."""
        self.weight = weight if weight.dim() == 3 else weight[None]
        marks = F.pad(torch.stack([is_word, is_pronoun]), (0, self.weight.size(1) - len(is_word)))
        self.is_word, self.is_pronoun = marks.to(weight.device)
        self.centre, self.whitening = _whitening(self.weight)

    def __call__(self, features: Tensor, project: Projection) -> Tensor:
        in_window, alone = features[:, 0].flatten(0, 1), features[:, 1].flatten(0, 1)
        return self.shift(project(alone).float(), in_window.float() - alone.float())

    def shift(self, logits: Tensor, change: Tensor, listed: Tensor | None = None) -> Tensor:
        """Change the logits in place, given the window's `change` of the features. `listed` has the columns' tokens."""
        best, columns = logits.topk(min(CANDIDATES, logits.size(1)), sorted=False)  # (rows, candidates)
        tokens = columns if listed is None else listed.gather(1, columns)
        vectors = self._vectors(tokens)
        # The window's logits are needed for the candidates only, which saves it the whole output layer.
        gains = (vectors * change[:, None]).sum(2)
        return logits.scatter_add_(1, columns, self._shifts(best, tokens, vectors, gains))

    def shifts_towards(self, in_window: Tensor, tokens: Tensor, alone: Tensor, bias: Tensor | None) -> Tensor:
        """Return what `shift` adds, given the window's features and the candidates' scores for the sentence alone."""
        vectors = self._vectors(tokens)
        logits = (vectors * in_window[:, None]).sum(2) + (0 if bias is None else bias[tokens])
        return self._shifts(alone, tokens, vectors, logits - alone)

    def _shifts(self, best: Tensor, tokens: Tensor, vectors: Tensor, gains: Tensor) -> Tensor:
        is_word = self.is_word[tokens]
        likeness = self._likeness(vectors) * (is_word[:, :, None] & is_word[:, None])
        is_pronoun = self.is_pronoun[tokens]
        noise = NOISE + (PRONOUN_NOISE - NOISE) * (is_pronoun[:, :, None] & is_pronoun[:, None]).float()
        return _shifts(best, gains, likeness, noise, is_word)

    def _vectors(self, tokens: Tensor) -> Tensor:
        """Return the tokens' centred rows of their own model's output layer: (rows, candidates, width)."""
        models = torch.arange(len(self.weight), device=tokens.device)[:, None]
        vectors = self.weight[models, tokens.reshape(len(models), -1)].float() - self.centre
        return vectors.view(*tokens.shape, -1)

    def _likeness(self, vectors: Tensor) -> Tensor:
        """Return a number from 0 to 1 for each pair: (rows, candidates, candidates)."""
        whitened = vectors.view(len(self.weight), -1, vectors.size(2)) @ self.whitening
        directions = F.normalize(whitened.view_as(vectors), dim=2)
        # Once they are whitened, the cosine of two random rows has a standard deviation of 1 / sqrt(width).
        deviations = directions @ directions.mT * math.sqrt(vectors.size(2))
        return ((deviations - UNLIKE) / (ALIKE - UNLIKE)).clamp(0, 1)


def _shifts(logits: Tensor, gains: Tensor, likeness: Tensor, noise: Tensor, is_word: Tensor) -> Tensor:
    """Return what to add to the candidates' logits, (rows, candidates), so that each word competes with its rivals."""
    leads = (gains[:, None] - gains[:, :, None]) * likeness  # (rows, word, rival): how much more the rival gains
    leads = (EMPHASIS * (leads - torch.minimum(torch.maximum(leads, -noise), noise))).clamp(-MOST_SHIFT, MOST_SHIFT)
    logits = logits.log_softmax(1)
    rivals = torch.where(likeness > 0, logits[:, None], _NEVER)
    shifts = rivals.logsumexp(2) - (rivals + leads).logsumexp(2)
    # Likeness is not transitive, so the shares need not add up. The words as a whole must keep what they had.
    words = logits.masked_fill(~is_word, _NEVER)
    excess = (words + shifts).logsumexp(1, keepdim=True) - words.logsumexp(1, keepdim=True)
    return (shifts - excess).masked_fill(~is_word, 0)


def _whitening(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return each model's mean row, (models, 1, width), and the map that makes its centred rows uncorrelated.

    Without it, a few directions, such as that of frequency, would make all common words look alike.
    """
    sample = weight[:, :: max(1, weight.size(1) // _SAMPLED_ROWS)].float()
    centre = sample.mean(1, keepdim=True)
    scatter = (sample - centre).mT @ (sample - centre)
    variances = scatter.diagonal(dim1=1, dim2=2)
    variances += _RIDGE * variances.mean(1, keepdim=True) + torch.finfo(scatter.dtype).tiny
    factor = torch.linalg.cholesky_ex(scatter).L
    identity = torch.eye(weight.size(2), device=weight.device)
    return centre, torch.linalg.solve_triangular(factor, identity, upper=False).mT.contiguous()


@lru_cache(maxsize=4)
def _has_letters(symbols: Sequence[str]) -> Tensor:
    """Mark the symbols that hold a letter, or a combining mark, which is a whole ending in some scripts."""
    return torch.tensor([any(unicodedata.category(sign)[0] in "LM" for sign in symbol) for symbol in symbols])


@lru_cache(maxsize=4)
def _is_pronoun(symbols: Sequence[str]) -> Tensor:
    return torch.tensor([symbol.removeprefix(WORD_START).lower() in PRONOUNS for symbol in symbols])
