"""What cleaning drops, what it spares, and what it records."""

import csv

import pytest
from hypothesis import given, strategies as st

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.cleaning import clean_for_adapting
from fairseq_docnmt.corpus.dropped import IMPOSSIBLE, Dropped
from fairseq_docnmt.corpus.held_out import HeldOut
from fairseq_docnmt.corpus.prefix import files_of
from support.harness import SHARED, needs_shared

EN, FR = "Turn off the main switch before you open the cover.", "Coupez l'interrupteur avant d'ouvrir le capot."
DE = "Schalten Sie den Hauptschalter aus, bevor Sie die Abdeckung öffnen."
ES = "Apague el interruptor principal antes de abrir la cubierta."


def row(*texts):
    return Row(texts, False)


def reasons(pairs, languages=("en", "fr"), **keywords):
    dropped = Dropped()
    list(clean_for_adapting((row(*pair) for pair in pairs), languages, HeldOut(), dropped, **keywords))
    return dict(dropped.counts)


@pytest.mark.parametrize(
    ("pair", "reason"),
    [
        ((EN, ""), "blank"),
        (("word " * 250 + "word", FR), "too_long"),
        ((EN, EN), "untranslated"),
        ((FR, FR), "untranslated"),
        ((DE, DE), "untranslated"),
        ((EN, EN.lower().replace("cover.", "capot")), "untranslated"),
        ((EN, DE), "wrong_language"),
        ((EN, ES), "wrong_language"),
        ((DE, FR), "wrong_language"),
        ((FR, EN), "wrong_language"),
        ((EN, "Nobody should lift this lid while the machine is running."), "wrong_language"),
        ((EN, "打开盖子之前请关闭总开关。"), "wrong_language"),
    ],
)
def test_a_spoiled_pair_is_dropped_for_its_reason(pair, reason):
    assert reasons([(EN, FR), pair]) == {reason: 1}


@pytest.mark.parametrize(
    "pair",
    [
        ("Red Hat Linux", "Red Hat Linux"),
        ("12.5 %", "12.5 %"),
        ("git log --oneline -n 5", "git log --oneline -n 5"),
        ("Yes.", "Oui."),
        ("Plasmodium falciparum in vitro", "Plasmodium falciparum in vitro"[:-8] + "en culture"),
        ('She is reading "À la recherche du temps perdu".', "Elle lit « À la recherche du temps perdu »."),
    ],
)
def test_names_numbers_code_and_short_lines_stay(pair):
    assert reasons([pair]) == {}


def test_languages_that_cannot_be_told_are_never_wrong():
    assert reasons([(EN, DE), (EN, EN)], ("src", "tgt")) == {"untranslated": 1}
    assert reasons([(EN, EN)], ("en-US", "en-GB")) == {}
    assert reasons([(EN, "Dhakkan kholne se pehle mukhya switch band kar dijiye.")], ("en", "hi-Latn")) == {}


def test_duplicates_are_shared_between_calls_that_share_a_set():
    seen = set()
    assert reasons([(EN, FR), ("Yes?", "Oui ?"), ("Yes.", "Oui.")], seen=seen) == {}
    assert reasons([(EN.upper(), FR), (EN, "Coupez le courant avant d'ouvrir.")], seen=seen) == {"duplicate": 1}


@given(st.lists(st.booleans(), max_size=12))
def test_sentences_that_were_apart_never_become_neighbours(is_sound):
    rows = [Row((f"{line} km", f"{line} km" * sound), line == 1, line=line) for line, sound in enumerate(is_sound, 1)]
    kept = list(clean_for_adapting(rows, ("en", "fr"), HeldOut(), Dropped()))
    assert len(kept) == sum(is_sound)
    for before, after in zip([row(), *kept], kept, strict=False):
        assert after.opens_document == (after.line == 1 or after.line > before.line + 1)


def test_held_out_text_is_known_in_any_spelling_and_by_either_side():
    held_out = HeldOut(
        [row(EN, FR, "Éteignez tout avant de lever le capot."), row("Thank you.", "Merci."), row("…", "…")]
    )
    assert row(f"“{EN.upper()}”", FR.replace("'", " ’ ")) in held_out
    assert row(EN, "Autre chose.") in held_out
    assert row("Something else.", "éteignez tout, avant de lever le capot !") in held_out
    assert row(EN) in held_out
    assert row("thank you", "Merci !") in held_out
    assert row("Thank you.", "Je vous remercie.") not in held_out
    assert row("***", "***") not in held_out
    assert row("किला") not in HeldOut([row("काला")])


def test_the_table_of_dropped_pairs_holds_no_formula(tmp_path):
    with Dropped(tmp_path / "dropped.tsv") as dropped:
        dropped.add(IMPOSSIBLE, Row(("=1+1", '"Oui", dit-il.'), False, file="a.en", line=7))
        dropped.add("duplicate", row("-x\ty"))
        dropped.add("duplicate", row("a", "b"))
    with open(tmp_path / "dropped.tsv", encoding="utf-8-sig", newline="") as file:
        table = list(csv.reader(file, delimiter="\t"))
    assert table[1:3] == [["impossible", "a.en", "7", "'=1+1", '"Oui", dit-il.'], ["duplicate", "", "", "'-x y", ""]]
    assert dropped.describe() == "dropped 2 duplicates, 1 that the parent finds impossible"
    assert Dropped().describe() == "dropped nothing"


@needs_shared
@pytest.mark.parametrize("name", ["bio-b", "docs-enfr", "ted-enfr", "games-enfr"])
def test_real_pairs_stay_and_their_copies_and_swaps_go(name):
    pairs = list(
        dict.fromkeys(row.texts for row in files_of(SHARED / "data" / name / "test", ["en", "fr"]).sentences())
    )
    counts = reasons(pairs)
    assert counts.get("untranslated", 0) + counts.get("wrong_language", 0) <= 0.003 * len(pairs)
    longer = [pair for pair in pairs if len(pair[0].split()) > 7][:200]
    assert reasons((source, source) for source, _ in longer)["untranslated"] >= 0.97 * len(longer)
    assert reasons(pair[::-1] for pair in longer)["wrong_language"] >= 0.97 * len(longer)
