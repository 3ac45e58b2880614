import json
import lzma
import random
import subprocess
import sys
import unicodedata

import pytest
import sacrebleu
from sacrebleu.significance import PairedTest

from fairseq_docnmt import score, score_files
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation.bleu import make_bleu
from fairseq_docnmt.evaluation.scores import corpus_bleu
from support.harness import SHARED, needs_shared, refused, run, slow, write_lines


def noisy(lines, share, seed):
    rng = random.Random(seed)
    return [" ".join("x" if rng.random() < share else word for word in line.split()) for line in lines]


REFERENCE = [
    " ".join(random.Random(n).choices(["un", "été", "à", "la", "mer", ",", "très", "beau"], k=9)) for n in range(80)
]
FIRST, SECOND = noisy(REFERENCE, 0.2, 1), noisy(REFERENCE, 0.22, 2)


def test_scores_signatures_and_p_values_are_sacrebleus(tmp_path):
    files = [write_lines(tmp_path / name, lines) for name, lines in (("a", FIRST), ("b", SECOND), ("ref", REFERENCE))]
    ids = write_lines(tmp_path / "ids", [index // 10 for index in range(80)])
    result = run("docnmt score {} {} --ref {} --json --docids {}".format(*files, ids)).json
    metrics = {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF()}
    for name, metric in metrics.items():
        assert result["systems"][1][name] == metric.corpus_score(SECOND, [REFERENCE]).score
        assert result["signatures"][name] == str(metric.get_signature())
    whole = [[" ".join(lines[start : start + 10]) for start in range(0, 80, 10)] for lines in (SECOND, REFERENCE)]
    assert result["systems"][1]["d_bleu"] == sacrebleu.corpus_bleu(whole[0], whole[1:]).score
    _, tests = PairedTest([("a", FIRST), ("b", SECOND)], {"BLEU": sacrebleu.BLEU()}, [REFERENCE], test_type="bs")()
    assert result["systems"][1]["p_value"] == pytest.approx(tests["BLEU"][1].p_value, abs=0.002)


@pytest.mark.parametrize("options", [{}, {"tokenize": "char"}, {"bleu": "multi-bleu"}])
def test_bleu_alone_is_the_full_scores_bleu_however_accents_are_stored(options):
    expected = score({"a": FIRST}, [REFERENCE, SECOND], **options).systems[0].bleu
    split_lines, split_reference = (
        [unicodedata.normalize("NFD", line) for line in text] for text in (FIRST, REFERENCE)
    )
    assert corpus_bleu(split_lines, [REFERENCE, SECOND], **options) == expected
    assert corpus_bleu(FIRST, [split_reference, SECOND], **options) == expected
    with pytest.raises(UserError, match="79 lines"):
        corpus_bleu(FIRST[1:], [REFERENCE], **options)


def test_a_copy_is_not_significant_and_a_far_better_system_is():
    systems = score({"a": FIRST, "copy": FIRST, "better": REFERENCE}, [REFERENCE]).systems
    assert [system.p_value for system in systems] == [None, 1.0, 1 / 1001]


def test_blank_lines_mark_documents_as_ids_do(tmp_path):
    def spaced(lines):
        return [*lines[:30], "", *lines[30:], ""]

    result = run(
        f"docnmt score {write_lines(tmp_path / 'a', spaced(FIRST))} --ref {write_lines(tmp_path / 'r', spaced(REFERENCE))} --json"
    ).json
    assert result["systems"][0]["d_bleu"] == score({"a": FIRST}, [REFERENCE], document_starts=[0, 30]).systems[0].d_bleu


def test_unequal_files_are_refused(tmp_path):
    short, reference = write_lines(tmp_path / "short", REFERENCE[:10]), write_lines(tmp_path / "ref", REFERENCE)
    refused(f"docnmt score {short} --ref {reference}", "has 80 lines", "short has 10")


def test_help_and_score_do_not_import_torch(tmp_path):
    reference = str(write_lines(tmp_path / "ref", REFERENCE))
    program = "import sys; from fairseq_docnmt.cli.main import main; main(sys.argv[1:]); assert not {'torch', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program, "score", reference, "--ref", reference], check=True)


SCORING = SHARED / "data/scoring"
CASES = json.loads((SCORING / "expected.json").read_text())["cases"] if SCORING.exists() else []


@pytest.mark.quick_cases(1)
@needs_shared
@pytest.mark.parametrize(
    "case", [*CASES[:2], *map(slow, CASES[2:])], ids=lambda case: f"{case['pair']}-{case['system']}"
)
def test_each_variant_matches_its_script(case):
    paths = [SCORING / name for name in (case["hypothesis"], *case["references"])]
    hypothesis, *references = (lzma.decompress(path.read_bytes()).decode().split("\n")[:-1] for path in paths)

    def bleu(variant):  # Without chrF, which takes most of the time of a full score.
        return make_bleu(variant, case["lowercase"], None, references[0]).corpus_score(hypothesis, references).score

    ours = score_files(paths[:1], paths[1:], lowercase=case["lowercase"])
    assert ours.systems[0].bleu == pytest.approx(case["sacrebleu"]["bleu"], abs=1e-9)
    assert ours.systems[0].chrf == pytest.approx(case["sacrebleu"]["chrf"], abs=1e-9)
    assert ours.signatures["bleu"].split("|version")[0] == case["sacrebleu"]["bleu_signature"].split("|version")[0]
    assert round(bleu("multi-bleu"), 2) == case["multi-bleu.perl"]["bleu"]
    for variant in ("mteval-v11b", "mteval-v13a"):
        assert round(bleu(variant) / 100, 4) == case[f"{variant}.pl"]["bleu"], variant


def test_the_table_averages_test_sets_and_marks_only_gains(tmp_path):
    for number, name in enumerate(("dev", "one", "two")):
        write_lines(tmp_path / f"{name}.fr", REFERENCE)
        for system, share in (("base", 0.3), ("good", 0.05), ("bad", 0.6)):
            write_lines(tmp_path / system / f"{name}.fr", noisy(REFERENCE, share, number))
    write_lines(tmp_path / "two.fr.1", FIRST)
    systems = " ".join(
        f"'{label}={tmp_path}/{name}/{{set}}.fr'" for label, name in (("B", "base"), ("a_b|&", "good"), ("W", "bad"))
    )
    command = f"docnmt table {systems} --ref {tmp_path}/{{set}}.fr --dev-sets dev --sets one two --format"
    result = run(f"{command} json").json
    good = result["systems"][1]
    assert good["average"] == pytest.approx((good["sets"]["one"]["bleu"] + good["sets"]["two"]["bleu"]) / 2)
    assert good["sets"]["two"]["bleu"] == sacrebleu.corpus_bleu(noisy(REFERENCE, 0.05, 2), [REFERENCE, FIRST]).score
    assert [line.count("‡") for line in run(f"{command} text").out.split("\n")[2:5]] == [0, 3, 0]
    assert "| a\\_b\\|& " in run(f"{command} markdown").out
    latex = run(f"{command} latex").out
    assert "a\\_b" in latex and "\\&" in latex and latex.count("\\ddagger") == 3


def test_straight_quotes_score_both_shapes_alike_and_say_so(tmp_path):
    straight = ["L'un dit \"oui\" à l'autre, qu'il n'aime pas.", "C'est l'heure d'y aller, n'est-ce pas ?"]
    curly = [line.replace("'", "’").replace('"oui"', "“oui”") for line in straight]
    files = [write_lines(tmp_path / name, lines) for name, lines in (("straight", straight), ("curly", curly))]
    for output, reference in (files, files[::-1]):
        plain, alike = (
            run(f"docnmt score {output} --ref {reference} --json {flag}") for flag in ("", "--straight-quotes")
        )
        assert plain.json["systems"][0]["bleu"] < 50 and "--straight-quotes" in plain.err
        assert (round(alike.json["systems"][0]["bleu"]), alike.json["systems"][0]["chrf"], alike.err) == (100, 100, "")
        assert all(
            ("quotes:straight" in text) == (r is alike)
            for r in (plain, alike)
            for text in r.json["signatures"].values()
        )
    assert run(f"docnmt score {files[0]} --ref {files[0]}").err == ""
    table = run(f"docnmt table {files[0]} --ref {files[1]} --straight-quotes").out
    assert "100.00" in table and "quotes:straight" in table
