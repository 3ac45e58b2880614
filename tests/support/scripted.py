"""A decoder that follows a script, so that the translation loop can be tested without a model."""

import numpy as np
import torch
from fairseq.data import Dictionary

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.data.languages import EOS, Side
from fairseq_docnmt.formats.registry import parse_whole
from fairseq_docnmt.memory.memory import Memory
from fairseq_docnmt.search.flow import InRounds
from fairseq_docnmt.search.members import hypothesis
from fairseq_docnmt.specification.context import ContextUse
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.stream import Stream


class _AnyText(Side):
    """Every string between spaces is a token, so any text comes back exactly."""

    def encode(self, lines):
        return [
            np.array([*(self.dictionary.add_symbol(f"▁{word}") for word in line.split(" ")), EOS]) for line in lines
        ]

    def decode(self, ids, keep_tokenized=False):
        return " ".join(self.dictionary[index][1:] for index in ids[:-1])


def _is_within(tokens, limits):
    banned = tokens[: limits.lifted_after]
    has_run = any(banned[place : place + len(run)] == run for run in limits.forbidden for place in range(len(banned)))
    starts = [limits.start + choice for choice in limits.then_one_of or [()]]
    return not has_run and any(tokens[: len(start)] == start for start in starts)


class ScriptedDecoder:
    """`script` maps a source to its translation, or to several, best first. With a window it also takes earlier output.

    A search within limits finds those translations that keep to them, if any do.
    """

    prunes = shrinks = can_consult_window = False

    def __init__(self, script, window=0, context=None, longest_output=None, max_source=100_000, max_len=100_000):
        self.script, self.context = script, context or ContextUse(window=window)
        self.longest_output, self.max_source, self.max_len = longest_output, max_source, max_len
        self.source_dictionary = self.target_dictionary = Dictionary()
        self.source, self.target = (_AnyText(language, self.source_dictionary) for language in ("en", "fr"))
        self.calls = []
        """The examples of each search."""

    @property
    def asked(self):
        """The sources of each search."""
        return [[self.source.decode(example.source) for example in examples] for examples in self.calls]

    def flow(self):
        return InRounds(self.decode_all)

    def decode_all(self, examples):
        self.calls += [examples] if examples else []
        return list(map(self._hypotheses, examples))

    def _hypotheses(self, example):
        earlier = [list(map(self.target.decode, example.target_before))] if self.context.window else []
        outputs, found = self.script(self.source.decode(example.source), *earlier), []
        encoded = self.target.encode([outputs] if isinstance(outputs, str) else outputs)
        allowed = [ids for ids in encoded if _is_within(tuple(ids.tolist()), example.limits)]
        for rank, ids in enumerate(allowed or encoded):
            tokens = torch.tensor([*ids[:-1][: min(self.max_len, self.writable(example))], EOS])
            log_probs = torch.full(tokens.shape, -1.0 - rank)
            found.append(hypothesis(tokens, log_probs, log_probs.mean()))
        return found

    def likelihoods(self, examples):
        return [0.0] * len(examples)

    def limit(self, example):
        return self.max_len

    def writable(self, example):
        return self.longest_output or self.max_len

    def has_window(self, example):
        return bool(self.context.window and example.target_before)

    def memory(self, *sources, bare=False):
        """A memory of files or of lists of pairs. Its exact matches count; the script ignores votes."""
        return Memory([], self.source, self.target, bare).load(sources)

    def stream(self, splits=False, memory=None, **handling):
        return Stream(self, Handling(self.source, self.target, **handling), splits, memory=memory)

    def review(self, *documents, **options):
        """The result of each line of the documents."""
        rows = [Row((line,), index == 0) for document in documents for index, line in enumerate(document)]
        return list(self.stream(**options).review_lines(rows))


def translate_line(line, script, **options):
    """The translation, and its warnings."""
    (result,) = ScriptedDecoder(script).review([line], **options)
    return result.translation, result.warnings


def through(path, script, memories=(), **handling):
    """A whole file's translation."""
    parsed = parse_whole(path, ("en", "fr"))
    decoder = ScriptedDecoder(script)
    memory = decoder.memory(*memories).led_by(parsed.finished_pairs)
    chunks = decoder.stream(True, memory, **handling).translate_chunks(parsed.passages)
    content, _ = parsed.render([each.passage for chunk in chunks for each in chunk])
    return content.decode()
