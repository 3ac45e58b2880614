"""`docnmt prepare` refuses shifted sides, and keeps dev and test sets out of training."""

import json

import pytest

from support.harness import decoded, lines_of, refused, run, write_lines

PAIRS = [
    ("Cleaning", "Nettoyage"),
    ("Unplug the kettle and let it cool before you clean it.", "Débranchez la bouilloire et laissez-la refroidir."),
    ("Use 2 spoons.", "Prenez 2 cuillères."),
    ("Boil 750 ml of water with vinegar, and leave it for 45 minutes.", "Faites bouillir 750 ml d'eau vinaigrée, et attendez 45 minutes."),
    ("Storage", "Rangement"),
    ("Keep the Aqua 300 in a dry place, out of the reach of children.", "Gardez l'Aqua 300 au sec, hors de portée des enfants."),
    ("Any questions?", "Des questions ?"),
]  # fmt: skip
PREPARE = "docnmt prepare -s en -t fr --subword none --destdir data"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("train", PAIRS)


def write(prefix, pairs):
    for language, lines in zip(("en", "fr"), zip(*pairs, strict=True), strict=True):
        write_lines(f"{prefix}.{language}", lines)


@pytest.mark.parametrize("flags", ["--trainpref old", "--trainpref train --keep-held-out --testpref old"])
def test_shifted_sides_are_refused_unless_allowed(tmp_path, flags):
    sources, targets = zip(*PAIRS, strict=True)
    write("old", zip(sources, ("Mode d'emploi", *targets), strict=False))
    refused(f"{PREPARE} {flags}", "old.en", "near line 1", "docnmt align", "--allow-shifted")
    assert not (tmp_path / "data").exists()
    run(f"{PREPARE} {flags} --allow-shifted")


def test_unequal_sides_name_the_aligner():
    write_lines("train.fr", ["Nettoyage"])
    refused(f"{PREPARE} --trainpref train", "7 lines", "docnmt align")


@pytest.mark.parametrize("flags", ["", "--moses"])
def test_held_out_pairs_are_dropped_counted_and_listed(tmp_path, flags):
    write("valid", [("USE 2 SPOONS !", "« Prenez 2 cuillères »")])
    write("test", [("Store it somewhere dry.", "Rangez-la au sec.")])
    write_lines("test.fr.1", [PAIRS[5][1]])
    summary = run(f"{PREPARE} --trainpref train --validpref valid --testpref test {flags}").out
    assert "2 in a dev or test set" in summary
    assert "data/dropped.tsv" in summary
    assert run("docnmt inspect data").out == summary
    assert json.loads((tmp_path / "data/docnmt.json").read_text())["splits"]["train"]["dropped"]["held_out"] == 2
    assert decoded("data")[0] == [PAIRS[place][0] for place in (0, 1, 3, 4, 6)]
    listed = [line.split("\t") for line in lines_of("data/dropped.tsv")[1:]]
    assert listed == [["held_out", "train.en", str(line), *PAIRS[line - 1]] for line in (3, 6)]

    run(f"{PREPARE} --trainpref train --validpref valid --keep-held-out")
    assert len(decoded("data")[0]) == len(PAIRS)
    assert not (tmp_path / "data/dropped.tsv").exists()


def test_monolingual_text_loses_held_out_sentences():
    write("valid", PAIRS[1:2])
    assert "1 in a dev or test set" in run(f"{PREPARE} --only-source --trainpref train --validpref valid").out


def test_training_on_the_dev_set_alone_is_refused():
    refused(f"{PREPARE} --trainpref train --validpref train", "Nothing of train.en is left", "--keep-held-out")
