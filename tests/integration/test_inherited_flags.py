"""Each flag that our tasks inherit from fairseq works, or is refused."""

import dataclasses
import re
import shutil

import pytest
from fairseq.dataclass.configs import CommonEvalConfig, DatasetConfig, GenerationConfig
from fairseq.tasks import TASK_DATACLASS_REGISTRY

from fairseq_docnmt import UserError
from fairseq_docnmt.commands.allowed_flags import INHERITED, REFUSED, WORKING, refuse_unworkable_flags
from fairseq_docnmt.errors import spelled
from support.harness import (
    PLUGIN,
    assert_same_weights,
    generate,
    generate_command,
    lines_of,
    prepare,
    refused,
    run,
    slow,
    train,
    train_command,
    validations,
    write_lines,
)
from support.samples import JOINT

ONE_BATCH = "--max-tokens 99999 --max-epoch 1 --log-format simple"


def examples_an_epoch(data, folder, flags, arch="sentence_transformer_tiny"):
    log = run(train_command(data, folder, arch, f"{ONE_BATCH} --disable-validation --no-save {flags}")).out
    return int(re.search(r"^epoch 001 \|.* bsz (\d+) ", log, re.MULTILINE)[1])


def test_every_inherited_flag_is_in_exactly_one_list():
    tasks = [TASK_DATACLASS_REGISTRY[name] for name in ("document_translation", "context_prediction")]
    groups = [group for task in tasks for group in task.__mro__ if group.__module__.startswith("fairseq.")]
    groups += [DatasetConfig, GenerationConfig, CommonEvalConfig]
    inherited = {field.name for group in groups for field in dataclasses.fields(group)} - {"_name"}
    assert inherited == WORKING ^ REFUSED.keys() == INHERITED.keys()


@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_flag_is_named_with_its_cure(name):
    refuse_unworkable_flags({name: INHERITED[name]})
    with pytest.raises(UserError, match=f"{spelled(name)} .*Drop it"):
        refuse_unworkable_flags({name: True if INHERITED[name] is False else 3})


def test_each_command_refuses_before_it_works(small_data, sentence_model, tmp_path):
    loading = f"{small_data} {PLUGIN} --path {sentence_model} --max-tokens 500"
    refused(train_command(small_data, tmp_path / "run", flags="--load-alignments"), "--task translation")
    refused(train_command(small_data, tmp_path / "run", flags="--num-shards 2"), "fairseq-generate")
    refused(f"fairseq-validate {loading} --num-batch-buckets 2", "--num-batch-buckets")
    refused(f"fairseq-interactive {loading} --prefix-size 1", "--prefix-size")
    refused(f"fairseq-generate {loading} --constraints", "fairseq-interactive")
    refused(f"fairseq-generate {loading} --lm-weight 0.3", "--lm-path")
    pretraining = train_command(
        small_data, tmp_path, "skip_thought_transformer_tiny", "--eval-bleu", "context_prediction"
    )
    refused(pretraining, "--eval-bleu")
    assert not (tmp_path / "run").exists()


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("family", ["mbart", "t5", "marian"])
def test_truncating_keeps_the_start_of_a_source_and_the_models_framing(family, public, small_corpus, tmp_path):
    model = public(family) / "imported.pt"
    long, short = " ".join(lines_of(small_corpus / "test.en")[:8]), "It is rare."
    for name, lines in (("long", [long, short]), ("longer", [f"{long} {long}", short])):
        write_lines(tmp_path / name / "test.en", lines)
        write_lines(tmp_path / name / "test.fr", ["Oui.", "Non."])
        prepare(tmp_path / name, tmp_path / name / "data", f"--like {model}", ["test"])
    flags = "--score-reference --max-source-positions 20"
    cut = generate(tmp_path / "long/data", model, f"{flags} --truncate-source", kind="P")
    assert cut == generate(tmp_path / "longer/data", model, f"{flags} --truncate-source", kind="P")
    (alone,) = generate(tmp_path / "long/data", model, f"{flags} --skip-invalid-size-inputs-valid-test", kind="P")
    assert list(map(float, cut[1].split())) == pytest.approx(list(map(float, alone.split())), abs=2e-3)


@pytest.mark.slow
def test_truncating_trains_the_weights_that_fairseqs_own_task_does(small_data, tmp_path):
    flags = f"{ONE_BATCH} --truncate-source --max-source-positions 5 --criterion cross_entropy --adam-eps 1e-3"
    flags += " --required-batch-size-multiple 1"
    stock = train(small_data, tmp_path / "stock", flags=flags, task="translation")
    assert_same_weights(stock, train(small_data, tmp_path / "ours", flags=flags), 1e-5)


@pytest.mark.slow
def test_interactive_truncates_only_when_asked(small_data, sentence_model):
    command = f"fairseq-interactive {small_data} {PLUGIN} --path {sentence_model} --max-source-positions 4"
    refused(command, "longer than", stdin="It is rare. It is rare.\n")
    (read,) = re.findall(
        r"^S-0\t(.*)", run(f"{command} --truncate-source", stdin="It is rare. It is rare.\n").out, re.M
    )
    assert len(read.split()) == 3 and read.startswith("▁I")


def test_upsampling_repeats_the_first_part_and_keeps_replay_and_context(small_corpus, small_data, tmp_path):
    size, data = len(lines_of(small_corpus / "train.en")), shutil.copytree(small_data, tmp_path / "data")
    refused(train_command(data, tmp_path, flags="--upsample-primary 2"), "no such further data")
    for path in data.glob("valid.*"):
        shutil.copy(path, path.with_name(path.name.replace("valid", "train1")))
    flags = f"--upsample-primary 2 --replay {small_data} --replay-share 0.5 --truncate-source"
    expected = 2 * size + len(lines_of(small_corpus / "valid.en")) + round(size / 2)
    assert examples_an_epoch(data, tmp_path, flags, JOINT) == expected


@pytest.mark.slow
@pytest.mark.parametrize("arch", [JOINT, "fconv_chained_tiny", "sentence_transformer_tiny --concat-target 1"])
@pytest.mark.parametrize("flags", ["--left-pad-source False", "--left-pad-target", "--required-seq-len-multiple 8"])
def test_padding_does_not_change_what_is_learned(arch, flags, small_data, tmp_path):
    common = f"{ONE_BATCH} --optimizer sgd --lr 0.1 --warmup-updates 1 --max-epoch 2 --context-dropout 0"
    if "fconv" in arch and flags == "--left-pad-target":
        refused(train_command(small_data, tmp_path, arch, flags), flags)
        return
    plain = train(small_data, tmp_path / "plain", arch, common)
    assert_same_weights(plain, train(small_data, tmp_path / "padded", arch, f"{common} {flags}"), 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "is_left"), [("", True), ("--left-pad-source", True), ("--left-pad-source false", False)]
)
def test_left_padding_is_as_the_flag_reads(flag, is_left, small_data, tmp_path):
    log = run(train_command(small_data, tmp_path, flags=f"--max-update 1 {flag}")).out
    assert f"'left_pad_source': {is_left}" in log


@pytest.mark.slow
@pytest.mark.parametrize("impl", ["lazy", "cached", "raw"])
def test_each_of_fairseqs_formats_trains_the_same_weights(impl, small_corpus, tmp_path):
    models = []
    for name in ("mmap", impl):
        prefixes = f"--trainpref {small_corpus}/train --validpref {small_corpus}/valid"
        run(f"fairseq-preprocess -s en -t fr {prefixes} --dataset-impl {name} --destdir {tmp_path}/{name}")
        models.append(train(tmp_path / name, tmp_path / f"{name}-run", flags=f"--max-update 2 --dataset-impl {name}"))
    assert_same_weights(*models)
    refused(train_command(tmp_path / "mmap", tmp_path / "run", flags=f"--dataset-impl {impl}"), "stored as mmap")


SEARCHES = [
    "--min-len 12 --unnormalized --unkpen 2 --nbest 2",
    "--prefix-size 2",
    "--no-repeat-ngram-size 1 --temperature 2 --no-beamable-mm",
    "--match-source-len --max-len-b 60",
    "--sampling --sampling-topk 3 --nbest 2 --temperature 3 --seed 4",
    "--sampling --sampling-topp 0.9 --nbest 2 --temperature 3 --seed 4",
    "--diversity-rate 2 --nbest 2",
    "--print-alignment",
    "--score-reference",
]


@pytest.fixture(scope="module")
def stock_model(trained):
    return trained("stock", "sentence_transformer_tiny", "--max-update 60", task="translation")


@pytest.mark.parametrize("flags", map(slow, SEARCHES))
def test_a_flag_of_the_search_does_what_it_does_in_fairseqs_own_task(flags, small_data, stock_model):
    plain = "--beam 2 --max-len-b 20 --batch-size 1"
    ours, stock = (
        generate(small_data, stock_model, f"{plain} {flags} {task}", kind="H") for task in ("", "--task translation")
    )
    assert ours == stock
    if flags != "--print-alignment":
        assert ours != generate(small_data, stock_model, plain, kind="H")


@pytest.mark.slow
def test_a_language_model_is_fused_as_in_fairseqs_own_task(small_data, stock_model, tmp_path):
    data = shutil.copytree(small_data, tmp_path / "data")
    shutil.copy(data / "dict.fr.txt", data / "dict.txt")
    for ending in ("bin", "idx"):
        shutil.copy(data / f"train.en-fr.fr.{ending}", data / f"train.{ending}")
    sizes = "--decoder-layers 1 --decoder-embed-dim 16 --decoder-ffn-embed-dim 16 --tokens-per-sample 50"
    flags = f"{sizes} --criterion cross_entropy --max-update 2 --disable-validation"
    language_model = train(data, tmp_path / "lm", "transformer_lm", flags, task="language_modeling")
    fused = f"--beam 2 --max-len-b 9 --lm-path {language_model} --lm-weight 3"
    ours, stock = (generate(data, stock_model, f"{fused} {task}", kind="H") for task in ("", "--task translation"))
    assert ours == stock != generate(data, stock_model, "--beam 2 --max-len-b 9", kind="H")


@pytest.mark.slow
def test_a_constraint_in_interactive_is_raw_text_and_is_written(small_data, sentence_model):
    command = f"fairseq-interactive {small_data} {PLUGIN} --path {sentence_model} --constraints"
    output = run(command, stdin="It is rare.\tzut\nIt is rare.\n").out
    assert ["zut" in line for line in output.split("\n") if line.startswith("D-")] == [True, False]


@pytest.mark.slow
def test_diverse_groups_do_not_depend_on_a_sentences_number(small_data, stock_model):
    flags = "--beam 2 --nbest 2 --max-len-b 20 --diverse-beam-groups 2 --diverse-beam-strength 9"
    alone, together = (generate(small_data, stock_model, f"{flags} {more}") for more in ("--batch-size 1", ""))
    assert alone == together != generate(small_data, stock_model, "--beam 2 --nbest 2 --max-len-b 20")


@pytest.mark.slow
def test_retained_dropout_reaches_our_search(small_data, trained):
    model = trained("with-dropout", "sentence_transformer_tiny", "--max-update 5 --dropout 0.3")
    scores = [generate(small_data, model, f"--max-len-b 3 {flag}", kind="P") for flag in ("", "--retain-dropout")]
    assert scores[0] != scores[1]


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("flags", ["--eval-bleu-remove-bpe", "--eval-bleu-remove-bpe sentencepiece"])
def test_validation_bleu_is_never_on_subwords(flags, small_data, sentence_model, tmp_path):
    common = f"""--init-from {sentence_model} --lr 1e-9 --max-update 1 --eval-bleu --eval-bleu-args '{{"beam": 1}}'"""
    for name, more in (("plain", ""), ("flags", flags)):
        train(small_data, tmp_path / name, flags=f"{common} {more}")
    assert 0 < validations(tmp_path / "plain")[0]["bleu"] == validations(tmp_path / "flags")[0]["bleu"] < 100


@pytest.mark.slow
def test_the_training_set_has_the_same_bleu_in_validation_as_in_generate(small_data, sentence_model, tmp_path):
    flags = f"--init-from {sentence_model} --context-window 1 --lr 1e-9 --max-update 1 --eval-bleu"
    model = train(small_data, tmp_path, flags=f"{flags} --valid-subset train --ignore-unused-valid-subsets")
    output = run(generate_command(small_data, model, "--gen-subset train")).out
    assert f"BLEU4 = {validations(tmp_path)[0]['bleu']:.2f}," in output


def test_float16_is_refused_where_it_would_overflow_or_underflow(public, small_corpus, small_data, tmp_path):
    t5 = public("t5") / "imported.pt"
    data = prepare(small_corpus, tmp_path / "data", f"--like {t5}")
    refused(train_command(data, tmp_path / "a", "sentence_transformer", f"--init-from {t5} --amp"), "bfloat16")
    refused(generate_command(data, t5, "--fp16"), "bfloat16")
    refused(f"fairseq-validate {data} {PLUGIN} --path {t5} --max-tokens 500 --fp16", "bfloat16")
    refused(train_command(small_data, tmp_path / "b", flags="--context-window 1 --fp16"), "--autocast-bf16")
