"""A run's progress, and its going on from the record of a run that was stopped."""

import io
import os
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from tqdm import tqdm

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.data.examples import Example, Limits
from fairseq_docnmt.search.batch import batches_by_length
from fairseq_docnmt.search.members import hypothesis
from fairseq_docnmt.translation import stream
from fairseq_docnmt.translation.batch_record import BatchRecord
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.progress import Progress
from fairseq_docnmt.translation.tracked_search import TrackedSearch
from support.scripted import ScriptedDecoder

WORDS = ["the", "baker", "buys", "green", "lamps", "today", "%s"]
BATCH = [Example(np.array([5, 6, 2]))]
FOUND = [[hypothesis(torch.tensor([7, 2]), torch.tensor([-0.1, -0.3]).bfloat16(), torch.tensor(-1 / 3))]]


class _Search(ScriptedDecoder):
    """Loses a stand-in of the first family, which makes for retries. It stops after `lasts` batches."""

    def __init__(self, window, lasts=None):
        super().__init__(lambda text, *_: [text.replace("X1", "").replace("e", "é"), "mot"], window)
        self.lasts = lasts
        for word in sorted({*WORDS, *(word.replace("e", "é") for word in WORDS)}):
            self.source.encode([word])

    def batches(self, examples):
        return batches_by_length([len(example.source) for example in examples], 1000, 3)

    def decode(self, batch):
        if len(self.calls) == self.lasts:
            raise KeyboardInterrupt
        return ScriptedDecoder.decode_all(self, batch)


class _Bar(tqdm):
    def __init__(self, total):
        self.shown = []
        super().__init__(total=total, file=io.StringIO(), mininterval=0, miniters=1)

    def display(self, *_, **__):
        self.shown.append(self.n)


def lines_for(seed):
    rng = random.Random(seed)
    return [" ".join(rng.sample(WORDS, rng.randrange(6))) for _ in range(12)]


def run(search, lines, path=None, bar=None):
    record, progress = path and BatchRecord(path, b"run"), Progress(_Bar(None) if bar is None else bar)
    handling = Handling(search.source, search.target, nbest=2)
    rows = [Row((line,), not line) for line in lines]
    try:
        return list(stream.Stream(TrackedSearch(search, progress, record), handling, True, progress).review_lines(rows))
    finally:
        if record:
            record.close(keeps=True)


def later_search(earlier, window):
    """A scripted vocabulary grows with its input, so a later run must share it."""
    search = _Search(window)
    search.source_dictionary, search.source, search.target = earlier.source_dictionary, earlier.source, earlier.target
    return search


@pytest.mark.parametrize("window", [0, 2])
def test_a_run_that_is_stopped_after_any_batch_goes_on_to_the_same_results(window, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_LINES", 7)
    lines, unbroken = lines_for(window), _Search(window)
    expected = run(unbroken, lines)
    for lasts in range(len(unbroken.calls)):
        stopped = _Search(window, lasts)
        with pytest.raises(KeyboardInterrupt):
            run(stopped, lines, tmp_path / str(lasts))
        again = later_search(stopped, window)
        assert run(again, lines, tmp_path / str(lasts)) == expected
        assert again.asked == unbroken.asked[lasts:]


def test_damage_anywhere_in_a_record_costs_only_time(tmp_path):
    lines, first, path, rng = lines_for(1), _Search(0), tmp_path / "record", random.Random(0)
    expected = run(first, lines, path)
    whole = path.read_bytes()
    for place in [0, 7, 8, 40, len(whole) - 1, *rng.sample(range(len(whole)), 5)]:
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x80]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            again = later_search(first, 0)
            assert run(again, lines, path) == expected
            assert again.calls and path.read_bytes() == whole


def recalled(path, batch=BATCH, fingerprint=b"run"):
    record = BatchRecord(path, b"run")
    record.add(BATCH, FOUND)
    record.close(keeps=True)
    record = BatchRecord(path, fingerprint)
    found = record.recall(batch)
    record.close(keeps=False)
    return found


def test_a_batch_comes_back_exactly_and_only_for_the_same_run_and_examples(tmp_path):
    path, (example,) = tmp_path / "record", BATCH
    torch.testing.assert_close(
        *([each[0][0][name] for name in ("tokens", "positional_scores", "score")] for each in (recalled(path), FOUND)),
        rtol=0,
        atol=0,
    )
    assert recalled(path, fingerprint=b"other") is None and recalled(path, BATCH * 2) is None
    ids = np.array([5, 2])
    changes = {"source": ids, "source_before": [ids], "source_after": ids, "target_before": [ids]}
    for change in [*changes.items(), ("limits", Limits(forbidden=((5,),))), ("limits", Limits(start=(5,)))]:
        assert recalled(path, [replace(example, **dict([change]))]) is None, change


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_record_is_private_and_is_never_written_through_a_link(link, tmp_path):
    (tmp_path / "other").write_text("mine")
    link(tmp_path / "other", tmp_path / "record")
    record = BatchRecord(tmp_path / "record", b"run")
    record.add(BATCH, FOUND)
    record.close(keeps=True)
    assert (tmp_path / "other").read_text() == "mine" and (tmp_path / "record").stat().st_mode & 0o777 == 0o600


def test_a_record_that_cannot_be_written_stops_nothing(tmp_path, caplog):
    assert run(_Search(0), lines_for(0), tmp_path) == run(_Search(0), lines_for(0))
    assert caplog.text.count("it will start over") == 1


@pytest.mark.parametrize("window", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_the_bar_moves_with_the_batches_and_reaches_its_total_only_at_the_end(seed, window, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_LINES", 100 if seed else 7)
    lines, search = lines_for(seed), _Search(window)
    bar = _Bar(len(lines))
    run(search, lines, bar=bar)
    assert sum(map(len, search.calls)) > len([line for line in lines if line.strip("%s")]), "no retry"
    assert bar.shown == sorted(bar.shown) and len(set(bar.shown)) > 3
    assert bar.shown[len(search.calls)] < bar.shown[-1] == bar.total == len(lines)
