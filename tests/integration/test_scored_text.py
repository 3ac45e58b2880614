"""Output, reference and row are matched by what they are."""

import json
import tracemalloc

import pytest

from fairseq_docnmt import UserError, compare, score, score_files
from fairseq_docnmt.evaluation.consistency import TermConsistency
from support.harness import lines_of, run, write_lines
from support.samples import EN, FR, escaped, segs, sgml

WRONG = ["xx yy zz"] * 3


def jsonl(path, **fields):
    columns = {"doc_id": "aab", "source": EN, **fields}
    return write_lines(
        path, [json.dumps(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]
    )


def wmt(path, *texts):
    tagged = "".join(
        f"<{tag}>{segs(map(escaped, lines))}</{tag[:3]}>" for tag, lines in (('src lang="en"', EN), *texts)
    )
    return write_lines(path, [f'<dataset><doc id="a">{tagged}</doc></dataset>'])


def bleu(output, reference, **options):
    return round(score_files([output], [reference], **options).systems[0].bleu)


@pytest.mark.parametrize("field", ["hypothesis", "prediction", "mt"])
def test_the_output_of_a_record_is_scored_and_never_its_reference(field, tmp_path, caplog):
    both = jsonl(tmp_path / "both.jsonl", target=FR, **{field: [None, *WRONG[1:]]})
    assert bleu(both, both) == 0 and "null in 1 records" in caplog.text


def test_a_file_without_output_or_without_a_reference_is_refused(tmp_path, caplog):
    reference, plain = jsonl(tmp_path / "ref.jsonl", target=FR), write_lines(tmp_path / "out", FR)
    for output, wanted, words in [
        (jsonl(tmp_path / "a.jsonl", target=FR, mine=WRONG), reference, "no system's output"),
        (jsonl(tmp_path / "b.jsonl", target=FR, hypothesis=[None] * 3), plain, "no system's output"),
        (wmt(tmp_path / "c.xml", ('ref lang="fr"', FR)), plain, "no system's output"),
        (wmt(tmp_path / "d.xml"), plain, "no system's output"),
        (plain, tmp_path / "d.xml", "no reference"),
        (plain, jsonl(tmp_path / "e.jsonl"), "no reference"),
        (plain, wmt(tmp_path / "f.xml", ('hyp lang="fr"', FR)), "no reference"),
        (wmt(tmp_path / "g.xml", ('hyp lang="de"', FR)), tmp_path / "c.xml", "is in de"),
    ]:
        with pytest.raises(UserError, match=words):
            bleu(output, wanted)
    assert bleu(jsonl(tmp_path / "h.jsonl", target=WRONG), reference) == 0 and "its `target` is scored" in caplog.text
    assert bleu(write_lines(tmp_path / "back.en", EN), tmp_path / "d.xml") == 100


def test_segments_and_documents_are_matched_by_their_ids(tmp_path):
    reference = wmt(tmp_path / "ref.xml", ('ref lang="fr"', FR))
    lines = lines_of(wmt(tmp_path / "out.xml", ('hyp lang="fr"', [FR[1], FR[0], FR[2]])))
    source, output = "\n".join(lines).split("<hyp")
    swapped = output.replace('"1"', '"x"').replace('"2"', '"1"').replace('"x"', '"2"')
    assert bleu(write_lines(tmp_path / "out.xml", [f"{source}<hyp{swapped}"]), reference) == 100
    other_order = jsonl(tmp_path / "out.jsonl", doc_id=["c", "a&b", "a&b"], hypothesis=FR)
    with pytest.raises(UserError, match="another order"):
        bleu(other_order, write_lines(tmp_path / "ref.sgm", [sgml("refset", "", FR)]))


def test_each_system_of_a_file_has_its_own_row_in_every_set(tmp_path):
    good, bad = ('hyp lang="fr" system="good"', FR), ('hyp lang="fr" system="bad"', WRONG)
    for name, texts in (("a", (good, bad)), ("b", (bad, good)), ("c", (good,))):
        wmt(tmp_path / f"{name}.xml", *texts)
        write_lines(tmp_path / f"lr=1/{name}.fr", FR)
    arguments = f"WMT={tmp_path}/{{set}}.xml {tmp_path}/lr=1/{{set}}.fr --ref {tmp_path}/lr=1/{{set}}.fr"
    rows = run(f"docnmt table {arguments} --sets a b --json").json["systems"]
    assert [(row["name"][-8:], round(row["average"])) for row in rows] == [
        ("WMT:good", 100),
        ("WMT:bad", 0),
        ("{set}.fr", 100),
    ]
    with pytest.raises(UserError, match="other systems"):
        compare([("WMT", f"{tmp_path}/{{set}}.xml")], f"{tmp_path}/lr=1/{{set}}.fr", ["a", "c"])


@pytest.mark.parametrize(
    "line", ["รถไฟจะออกจากสถานีในอีกสิบนาที", "ខ្ញុំចូលចិត្តអានសៀវភៅណាស់", "ຂ້ອຍມັກອ່ານປຶ້ມຫຼາຍໆ", "ကျွန်တော်စာဖတ်တာကြိုက်တယ်"]
)
def test_a_script_without_spaces_is_scored_by_characters(line):
    scores = score({"same": [line], "near": [line[:-2]]}, [[line]])
    assert "tok:char" in scores.signatures["bleu"] and 100.01 > scores.systems[0].bleu > scores.systems[1].bleu > 80
    assert (
        "tok:13a"
        in score({"words": [line]}, [[" ".join(line[i : i + 4] for i in range(0, len(line), 4))]]).signatures["bleu"]
    )
    with pytest.raises(UserError, match="splits at spaces"):
        score({"same": [line]}, [[line]], bleu="multi-bleu")


def test_term_consistency_takes_memory_in_step_with_a_long_line():
    peaks = []
    for copies in (20, 80):
        source, reference = ([" ".join(lines * copies)] for lines in (EN, FR))
        tracemalloc.start()
        assert TermConsistency(source, [reference], [0]).ratio(reference) is not None
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 6 * peaks[0]
