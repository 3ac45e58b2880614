"""Reading a memory: its formats, what is skipped or refused, and its cache."""

import gzip
import os
import random

import openpyxl
import pytest

from fairseq_docnmt import UserError
from fairseq_docnmt.corpus.generated import Storyteller
from fairseq_docnmt.memory import entries, sources
from fairseq_docnmt.memory.sources import index_of, listed
from support.harness import write_lines
from support.memories import tmx, unit

PAIRS = [("Open the file.", "Ouvrez le fichier\u00a0!"), ("Close it, please.", "Fermez-le, merci.")]
STORY = [pair for seed in range(20) for pair in Storyteller(random.Random(seed)).document()]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCNMT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/memory"


def pairs_in(source):
    index = index_of(str(source), ("en", "fr"))
    return [index[row][:2] for row in range(len(index))]


def prefix(path, pairs):
    for language, lines in zip(("en", "fr"), zip(*pairs, strict=True), strict=True):
        write_lines(f"{path}.{language}", lines)
    return path


def test_every_format_gives_the_same_pairs(tmp_path):
    units = "".join(f"<trans-unit><source>{s}</source><target>{t}</target></trans-unit>" for s, t in PAIRS)
    texts = {
        "a.xlf": f'<xliff><file source-language="en" target-language="fr"><body>{units}</body></file></xliff>',
        "a.po": "".join(f'msgid "{source}"\nmsgstr "{target}"\n\n' for source, target in PAIRS),
        "a.tsv": "".join(f"{source}\t{target}\r\n" for source, target in PAIRS),
        "a.csv": "\ufefffr;en\n" + "".join(f'"{target}";"{source}"\n' for source, target in PAIRS),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text, "utf-8")
    book = openpyxl.Workbook()
    for row in [("English", "French"), *PAIRS]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    tmx(tmp_path / "a.tmx", *(unit(*pair) for pair in PAIRS))
    tmx(tmp_path / "backwards.tmx", *(unit(*pair[::-1], languages=("fr", "en")) for pair in PAIRS))
    (tmp_path / "b.tmx.gz").write_bytes(gzip.compress((tmp_path / "a.tmx").read_bytes()))
    prefix(tmp_path / "plain", PAIRS)
    for name in (*texts, "a.xlsx", "a.tmx", "backwards.tmx", "b.tmx.gz", "plain"):
        assert pairs_in(tmp_path / name) == PAIRS, name


def test_useless_entries_are_skipped_and_counted_on_every_run(tmp_path, caplog):
    useless = [("Nothing here.", ""), ("", "Rien."), ("This was never done.",) * 2, ("word " * 300, "mot " * 300)]
    memory = tmx(tmp_path / "a.tmx", *(unit(*pair) for pair in (*useless, *PAIRS, ("Firefox", "Firefox"))))
    for _ in range(2):
        caplog.clear()
        assert pairs_in(memory) == [*PAIRS, ("Firefox", "Firefox")]
        assert "3 pairs are used; skipped 2 empty, 1 untranslated, 1 overlong" in caplog.text


def test_other_languages_are_refused_by_name(tmp_path):
    german = "Der Bäcker kauft heute eine grüne Lampe und seine Schwester findet einen schweren Spiegel, sagt man immer"
    (tmp_path / "a.po").write_text('msgid ""\nmsgstr "Language: de\\n"\n\nmsgid "Open"\nmsgstr "Öffnen"\n')
    for memory, words in [
        (tmx(tmp_path / "a.tmx", unit("Open", "Öffnen", languages=("en", "de"))), r"\bde\b"),
        (tmp_path / "a.po", r"\bde\b"),
        (prefix(tmp_path / "swapped", [pair[::-1] for pair in STORY]), "from fr to en"),
        (prefix(tmp_path / "mislabelled", [(source, german) for source, _ in STORY]), "not in fr"),
    ]:
        with pytest.raises(UserError, match=words) as refusal:
            pairs_in(memory)
        assert str(memory) in str(refusal.value)


def test_a_memory_that_is_missing_empty_too_large_or_no_memory_is_refused(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="absent.tmx does not exist"):
        pairs_in(tmp_path / "absent.tmx")
    with pytest.raises(UserError, match="no finished translation"):
        pairs_in(tmx(tmp_path / "empty.tmx", unit("Open", "")))
    with pytest.raises(UserError, match="paths, or pairs"):
        listed([("one", "two", "three")])
    monkeypatch.setattr(entries, "MAX_PAIRS", 1)
    for memory in (prefix(tmp_path / "large", PAIRS), tmx(tmp_path / "large.tmx", *(unit(*pair) for pair in PAIRS))):
        with pytest.raises(UserError, match="more than 1 pairs"):
            pairs_in(memory)


def test_an_index_is_built_once_and_follows_the_content(tmp_path, cache, monkeypatch):
    memory = prefix(tmp_path / "a", PAIRS)
    assert pairs_in(memory) == PAIRS
    with monkeypatch.context() as patch:
        patch.setattr(sources, "_indexed", lambda *_: pytest.fail("it is indexed again"))
        assert pairs_in(memory) == PAIRS
    stat, changed = os.stat(f"{memory}.fr"), [PAIRS[0], (PAIRS[1][0], "Fermez-la, merci.")]
    os.utime(f"{prefix(memory, changed)}.fr", ns=(stat.st_atime_ns, stat.st_mtime_ns))  # Of the same size and time.
    assert pairs_in(memory) == changed
    (stored,) = cache.iterdir()
    assert stored.stat().st_mode & 0o077 == 0


def test_a_damaged_cache_is_rebuilt(tmp_path, cache):
    memory, rng = prefix(tmp_path / "a", PAIRS), random.Random(0)
    pairs_in(prefix(tmp_path / "other", STORY))
    (other,) = cache.iterdir()
    pairs_in(memory)
    (stored,) = set(cache.iterdir()) - {other}
    whole = stored.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 255]) + whole[at + 1 :] for at in rng.sample(range(len(whole)), 20)]
    for content in (b"", whole[: len(whole) // 2], whole.replace(b"Ouvrez", b"Fermez"), other.read_bytes(), *flipped):
        stored.write_bytes(content)
        assert pairs_in(memory) == PAIRS


def test_a_memory_works_where_no_cache_can_be_written(tmp_path, cache, caplog):
    cache.parent.write_text("a file in its way")
    assert pairs_in(prefix(tmp_path / "a", PAIRS)) == PAIRS and "cannot write" in caplog.text
