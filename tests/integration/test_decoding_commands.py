"""fairseq-generate, fairseq-interactive and fairseq-validate are right with no further flag."""

import re
import sys

import pytest
import sacrebleu

from fairseq_docnmt import score_files
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from support.harness import (
    PLUGIN,
    ROOT,
    generate,
    generate_command,
    lines_of,
    prepare,
    refused,
    run,
    slow,
    train,
    validations,
    write_lines,
)
from support.samples import JOINT

STORED = ROOT / "tests/stored/version1"


def printed(output, kind="D"):
    rows = re.findall(rf"^{kind}-(\d+)\t(?:.*\t)?(.*)$", output, re.MULTILINE)
    return dict(sorted((int(number), text) for number, text in rows))


def printed_score(output):
    return float(re.search(r"^Generate .*? = ([\d.]+)", output.replace("beam=", ""), re.MULTILINE)[1])


@pytest.mark.parametrize("task", ["", slow("--task translation")])
def test_generate_takes_the_checkpoints_task(task):
    output = run(f"fairseq-generate {STORED}/data {PLUGIN} --path {STORED}/joint.pt --max-len-b 30 {task}").out
    assert list(printed(output).values()) == lines_of(STORED / "joint.fr")


def test_validate_takes_the_checkpoints_task(data, joint_model):
    log = run(f"fairseq-validate {data} {PLUGIN} --path {joint_model} --max-tokens 500").out
    assert f"target_loss {validations(joint_model.parent)[-1]['target_loss']:g} " in log


@pytest.mark.slow
def test_training_and_validation_find_the_task_of_each_architecture(small_data, tmp_path):
    flags = "--criterion multi_decoder_cross_entropy --optimizer adam --lr 1e-3 --max-tokens 500 --max-update 1"
    for arch in (JOINT, "skip_thought_transformer_tiny"):
        run(f"fairseq-train {small_data} {PLUGIN} --arch {arch} {flags} --save-dir {tmp_path / arch}")
        log = run(
            f"fairseq-validate {small_data} {PLUGIN} --path {tmp_path / arch}/checkpoint_last.pt --max-tokens 500"
        )
        assert f"| loss {validations(tmp_path / arch)[-1]['loss']:g} " in log.out


@pytest.mark.slow
def test_a_stock_checkpoint_loses_no_sentence_under_either_task(small_corpus, small_data, tmp_path):
    model = train(small_data, tmp_path, flags="--max-update 1", task="translation")
    size = len(lines_of(small_corpus / "test.en"))
    assert size % 8 and Checkpoint(model).record is None
    for task in ("", "--task translation"):
        assert (
            len(printed(run(f"fairseq-generate {small_data} {PLUGIN} --path {model} --max-len-b 2 {task}").out)) == size
        )
    command = f"fairseq-validate {small_data} {PLUGIN} --path {model} --max-tokens 9999 --valid-subset test"
    plain, windowed = (re.search(r"\| loss .*", run(f"{command} {flag}").out)[0] for flag in ("", "--context-window 1"))
    assert f"bsz {size}" in plain and plain != windowed


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("flags", ["--buffer-size 9 --batch-size 9", "--remove-bpe sentencepiece", "--print-alignment"])
def test_interactive_reads_raw_text_and_leaves_blank_lines_blank(flags, small_corpus, small_data, sentence_model):
    first, second = lines_of(small_corpus / "test.en")[:2]
    segmented = " ".join(Checkpoint(sentence_model).languages.source.pipeline.encode([second])[0])
    text = f"\ufeff{first}\r\n\n \t\u00a0\n{second}\n{segmented}\n"
    output = run(f"fairseq-interactive {small_data} {PLUGIN} --path {sentence_model} {flags}", stdin=text).out
    expected = run(f"docnmt translate {sentence_model} --bare --beam 5", stdin=f"{first}\n{second}\n").out.splitlines()
    assert list(printed(output).values()) == [expected[0], "", "", expected[1], expected[1]]


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_interactive_refuses_input_that_is_not_utf8(encoding, tmp_path):
    command = f"fairseq-interactive {STORED}/data {PLUGIN} --path {STORED}/context-encoder.pt"
    (tmp_path / "in").write_bytes("The café.\n".encode(encoding))
    refused(f"{command} --input {tmp_path}/in", "not UTF-8")
    as_in_c_locale = lambda: sys.stdin.reconfigure(errors="surrogateescape")  # noqa: E731
    refused(command, "not UTF-8", stdin=(tmp_path / "in").read_bytes(), before=as_in_c_locale)


def test_output_may_be_as_long_as_in_translate_and_a_cut_is_reported(small_corpus, data, sentence_model, tmp_path):
    for language in ("en", "fr"):
        write_lines(tmp_path / f"test.{language}", [" ".join(lines_of(small_corpus / f"train.{language}")[:16])])
    folder = prepare(tmp_path, tmp_path / "data", f"--like {data}", ["test"])
    endless = generate_command(folder, sentence_model, "--beam 1 --min-len 205")
    assert len(printed(run(endless).out, "H")[0].split()) >= 205
    output = run(f"{endless} --min-len 200 --max-len-b 200").out
    assert len(printed(output, "H")[0].split()) == 200 and "sentence 0: the output reached the length limit" in output


@pytest.fixture(scope="module")
def hard_references(small_corpus, data, tmp_path_factory):
    """With a character that the dictionary lacks, and a second reference."""
    folder = tmp_path_factory.mktemp("references")
    references = lines_of(small_corpus / "test.fr")
    write_lines(folder / "test.en", lines_of(small_corpus / "test.en"))
    write_lines(folder / "test.fr", [f"{line} Ж" for line in references])
    write_lines(folder / "test.fr.1", [" ".join(line.split()[::-1]) for line in references])
    prepare(folder, folder / "data", f"--like {data}", ["test"])
    return folder


@pytest.mark.parametrize("flags", ["", slow("--remove-bpe sentencepiece"), slow("--sacrebleu --nbest 2 --quiet")])
def test_the_printed_bleu_is_what_score_gives(flags, hard_references, sentence_model):
    output = run(generate_command(hard_references / "data", sentence_model, flags)).out
    lines = generate(hard_references / "data", sentence_model) if flags else printed(output).values()
    references = [hard_references / "test.fr", hard_references / "test.fr.1"]
    expected = score_files([write_lines(hard_references / "out", lines)], references).systems[0].bleu
    assert printed_score(output) == pytest.approx(expected, abs=0.006) and 0 < expected < 100


@pytest.mark.slow
def test_other_metrics_get_the_raw_reference_and_tokens_are_scored_on_request(hard_references, sentence_model):
    command, reference = (
        generate_command(hard_references / "data", sentence_model),
        lines_of(hard_references / "test.fr"),
    )
    for name, metric in (("sacrebleu", sacrebleu.corpus_bleu), ("chrf", sacrebleu.corpus_chrf)):
        output = run(f"{command} --scoring {name}").out
        expected = metric(list(printed(output).values()), [reference]).score
        assert printed_score(output) == pytest.approx(expected, abs=0.006)
    tokens = sum(len(line.split()) for line in printed(output, "H").values())
    assert f"syslen={tokens}," in run(f"{command} --scoring bleu").out
    refused(f"{command} --remove-bpe", "--post-process sentencepiece")


@pytest.mark.slow
@pytest.mark.parametrize("split", [lambda word: f"{word[:2]}@@ {word[2:]}", lambda word: f"▁{word[:2]} {word[2:]}"])
def test_subwords_of_other_tools_are_joined_before_scoring(split, corpus, tmp_path):
    for name in ("train", "valid"):
        write_lines(tmp_path / f"{name}.en", lines_of(corpus / f"{name}.en"))
        words = [[f"{word}xx" for word in line.split()] for line in lines_of(corpus / f"{name}.fr")]
        write_lines(tmp_path / f"{name}.fr", [" ".join(map(split, line)) for line in words])
    prefixes = f"--trainpref {tmp_path}/train --validpref {tmp_path}/valid"
    run(f"fairseq-preprocess -s en -t fr {prefixes} --destdir {tmp_path}/data")
    model = train(tmp_path / "data", tmp_path / "run", flags="--max-update 100")
    command = generate_command(tmp_path / "data", model, "--gen-subset valid --beam 1")
    joined = run(f"{command} --remove-bpe {'subword_nmt' if '@@' in split('word') else 'sentencepiece'}").out
    expected = sacrebleu.corpus_bleu(list(printed(joined).values()), [list(map(" ".join, words))]).score
    assert printed_score(run(command).out) == printed_score(joined) == pytest.approx(expected, abs=0.006)
    assert expected > 0
    backwards = train(tmp_path / "data", tmp_path / "back", flags="--max-update 1 -s fr -t en")
    interactive = f"fairseq-interactive {tmp_path}/data {PLUGIN} --path {backwards} -s fr -t en --max-len-b 2"
    refused(interactive, "raw text", "--bpe", stdin=" ".join(words[0]))
    assert "reads 'Ж' as <unk>" in run(interactive, stdin=lines_of(tmp_path / "valid.fr")[0] + " Ж").out


@pytest.mark.parametrize("name", ["context-encoder", slow("joint")])
def test_shards_hold_each_sentence_once(name):
    command = generate_command(STORED / "data", STORED / f"{name}.pt", "--max-len-b 30 --num-shards 3")
    outputs = [run(f"{command} --shard-id {shard}").out for shard in range(3)]
    shards = [printed(output) for output in outputs]
    assert [text for _, text in sorted(pair for shard in shards for pair in shard.items())] == lines_of(
        STORED / f"{name}.fr"
    )
    assert all(f"on {len(shard)} of 16 sentences" in output for shard, output in zip(shards, outputs, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--num-shards 2 --shard-id 2", "from 0"),
        ("--shard-id 1", "--num-shards"),
        ("--num-shards 17", "16 sentences"),
        ("--num-shards 2 --distributed-world-size 2", "one of them"),
    ],
)
def test_shards_that_cannot_be_made_are_refused(flags, words):
    refused(generate_command(STORED / "data", STORED / "joint.pt", flags), words)


@pytest.mark.parametrize("languages", ["-s en", slow("-s en -t fr")])
def test_text_without_references_is_decoded_with_its_context(languages, tmp_path):
    folder, model = tmp_path / "data", STORED / "joint.pt"
    run(f"docnmt prepare {languages} --only-source --testpref {STORED}/data/raw/test --like {model} --destdir {folder}")
    assert generate(folder, model, "--max-len-b 30") == lines_of(STORED / "joint.fr")
    refused(generate_command(folder, model, "--score-reference"), "no fr references")
    refused(generate_command(folder, model, "-t de"), "en-de")


@pytest.mark.slow
def test_fairseq_preprocess_may_leave_the_references_out(small_corpus, tmp_path):
    prefixes = " ".join(f"--{split}pref {small_corpus}/{split}" for split in ("train", "valid", "test"))
    run(f"fairseq-preprocess -s en -t fr {prefixes} --destdir {tmp_path}/both")
    only_source = f"--only-source --testpref {small_corpus}/test --srcdict {tmp_path}/both/dict.en.txt"
    run(f"fairseq-preprocess -s en -t fr {only_source} --destdir {tmp_path}/source")
    model = train(tmp_path / "both", tmp_path / "run", flags="--max-update 9")
    assert generate(tmp_path / "source", model, "--max-len-b 5") == generate(tmp_path / "both", model, "--max-len-b 5")
    refused(
        f"fairseq-validate {tmp_path}/source {PLUGIN} --path {model} --max-tokens 99 --valid-subset test", "dict.fr.txt"
    )
