"""Sentences that go ahead on drafts end with what one sentence after another would give."""

import random
import zlib
from dataclasses import replace

import pytest
import torch

from fairseq_docnmt.models.window import set_window
from fairseq_docnmt.search import window_mixing
from fairseq_docnmt.translation.attempts import Sentence, Wording
from fairseq_docnmt.translation.batch_record import BatchRecord
from fairseq_docnmt.translation.history import History
from fairseq_docnmt.translation.loop import Loop
from support.architectures import generator_of, lively
from support.models import random_document
from support.scripted import ScriptedDecoder


def swayed_script(share):
    """So many of the translations depend on every word of the earlier output."""

    def script(source, earlier):
        digest = zlib.crc32(" ".join([source, *earlier]).encode())
        return f"{source.upper()} {digest if earlier and digest % 100 < 100 * share else 0}"

    return script


def in_order(script, document, window):
    outputs = []
    for line in document:
        outputs.append(script(line, outputs[-window:]))
    return outputs


@pytest.mark.parametrize("window", [1, 3])
@pytest.mark.parametrize("share", [0, 0.1, 0.6, 1])
def test_stretches_of_long_documents_give_the_result_of_one_sentence_after_another(share, window):
    rng, script = random.Random(window), swayed_script(share)
    documents = [[f"w{rng.random()} and so" for _ in range(length)] for length in (150, 1, 9, 40)]
    decoder = ScriptedDecoder(script, window=window)
    found = [result.translation for result in decoder.review(*documents, guards=False, bare=True)]
    assert found == [line for document in documents for line in in_order(script, document, window)]
    assert sum(map(len, decoder.calls)) < 200 * (2 if share <= 0.1 else 6)
    if share <= 0.1:
        assert len(decoder.calls) < 30


@pytest.fixture
def windowed(monkeypatch):
    """A random model's words are seldom alike, so here all are."""
    monkeypatch.setattr(window_mixing, "UNLIKE", -9.0)
    monkeypatch.setattr(window_mixing, "ALIKE", -8.0)
    monkeypatch.setattr(window_mixing, "NOISE", 0.5)
    model = lively("sentence")
    set_window(model, 1)
    return generator_of([model], prune=0.5, max_len_b=4)


def run(generator, sentences, history):
    history.add_sources(sentences)
    return [best.tokens.tolist() for best, *_ in Loop(generator).run(sentences, history)]


def test_a_window_that_is_consulted_gives_one_result_in_a_file_and_line_by_line(windowed):
    sentences = [Sentence(0, each.index, Wording(each.source)) for each in random_document(40)]
    history = History(windowed.context)
    one_by_one = [run(windowed, [sentence], history)[0] for sentence in sentences]
    alone = [best["tokens"].tolist() for best, *_ in windowed.decode([each.alone() for each in random_document(40)])]
    assert windowed.can_consult_window and run(windowed, sentences, History(windowed.context)) == one_by_one != alone


def test_consulting_finds_the_lines_that_a_search_with_the_window_changes(windowed):
    examples = [replace(each, target=None) for each in random_document(60)[1:]]
    drafts, whole = ([best for best, *_ in windowed.decode(each)] for each in ([e.alone() for e in examples], examples))
    written = [replace(each, target=draft["tokens"].numpy()) for each, draft in zip(examples, drafts, strict=True)]
    swayed = windowed.window_sways(written, [draft["rivals"] for draft in drafts])
    changed = [not torch.equal(draft["tokens"], other["tokens"]) for draft, other in zip(drafts, whole, strict=True)]
    caught = sum(is_swayed and is_changed for is_swayed, is_changed in zip(swayed, changed, strict=True))
    assert caught >= 0.8 * sum(changed) > 3 and not all(swayed)


def test_rivals_come_back_from_the_record_of_a_stopped_run(windowed, tmp_path):
    batch = [each.alone() for each in random_document(3)]
    found, record = windowed.decode(batch), BatchRecord(tmp_path / "record", b"run")
    record.add(batch, found)
    record.close(keeps=True)
    recalled = BatchRecord(tmp_path / "record", b"run").recall(batch)
    torch.testing.assert_close(*([each["rivals"] for own in side for each in own] for side in (recalled, found)))
