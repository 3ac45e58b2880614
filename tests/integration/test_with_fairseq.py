"""Where fairseq's or torch's own features meet ours, each works or is refused in one line."""

import json
import multiprocessing
import os
import random
import shutil
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

import pytest
from fairseq.models.transformer import TransformerModel
from fairseq.trainer import Trainer

from fairseq_docnmt import Translator, UserError, score_files, user_dir
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.training.run import TrainingRun
from support.harness import (
    ROOT,
    assert_same_weights,
    documents_of,
    generate,
    generate_command,
    in_a_fork,
    lines_of,
    prepare,
    refused,
    run,
    train,
    train_command,
    validations,
    write_lines,
)

STORED = ROOT / "tests/stored/version1"


def test_validation_bleu_is_what_score_gives(tmp_path):
    """In Chinese, with a second reference, a character that training never saw, and the model's own context."""
    rng, words = random.Random(0), dict(zip(["one", "two", "cat", "dog", "red"], "一二猫狗红", strict=True))
    for split, size in (("train", 300), ("valid", 24)):
        lines = [rng.choices(list(words), k=5) for _ in range(size)]
        write_lines(tmp_path / f"{split}.en", map(" ".join, lines))
        write_lines(
            tmp_path / f"{split}.zh", ("".join(map(words.get, line)) + "鱼" * (split == "valid") for line in lines)
        )
        write_lines(tmp_path / f"{split}.docids", (index // 3 for index in range(size)))
    write_lines(tmp_path / "valid.zh.1", [line[::-1] for line in lines_of(tmp_path / "valid.zh")])
    run(
        f"docnmt prepare -s en -t zh --trainpref {tmp_path}/train --validpref {tmp_path}/valid --keep-held-out --vocab-size 280 --destdir {tmp_path}/data"
    )
    flags = """--concat-target 1 --max-update 60 --validate-interval 99 --save-interval 99 --max-tokens-valid 150 --eval-bleu --eval-bleu-args '{"beam": 1}'"""
    model = train(tmp_path / "data", tmp_path / "run", flags=flags)
    run(f"docnmt translate {model} -i {tmp_path}/valid.en --docids {tmp_path}/valid.docids --beam 1 -o {tmp_path}/out")
    expected = score_files([tmp_path / "out"], [tmp_path / "valid.zh", tmp_path / "valid.zh.1"]).systems[0].bleu
    assert validations(model.parent)[-1]["bleu"] == pytest.approx(expected, abs=0.006) and expected > 3


@pytest.mark.parametrize("escapes", [True, False])
def test_escaping_follows_the_given_dictionaries(escapes, tmp_path):
    for language, line in (("en", 'It isn\'t "here".'), ("fr", 'Il n\'est pas "ici".')):
        write_lines(tmp_path / f"train.{language}", [line])
    flags = "--subword none --moses"
    first = prepare(tmp_path, tmp_path / "first", f"{flags} {'--moses-escape' * escapes}", ["train"])
    given = f"{flags} {'--moses-escape' * (not escapes)} --srcdict {first}/dict.en.txt --tgtdict {first}/dict.fr.txt"
    second = run(f"docnmt inspect {prepare(tmp_path, tmp_path / 'second', given, ['train'])} --json").json
    assert second["pipeline"]["fr"]["moses_escape"] == escapes and second["splits"]["train"]["unknown"] == {
        "en": 0,
        "fr": 0,
    }


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    "flags", ["context_attention_transformer_tiny --freeze-inherited", "sentence_transformer --lora-rank 2"]
)
def test_checkpointed_activations_train_the_same_weights_behind_frozen_ones(
    flags, small_data, sentence_model, tmp_path
):
    common = f"--init-from {sentence_model} --max-update 2 --adam-eps 1e-3 --warmup-updates 1 --training-path stock"
    plain = train(small_data, tmp_path / "plain", flags, common)
    assert_same_weights(plain, train(small_data, tmp_path / "other", flags, f"{common} --checkpoint-activations"), 1e-5)


def test_from_pretrained_translates_raw_text_and_gives_a_constraint_each_sentences_id(sentence_model, small_corpus):
    lines = lines_of(small_corpus / "test.en")[:6]

    def check():
        hub = TransformerModel.from_pretrained(
            str(sentence_model.parent), sentence_model.name, user_dir=str(user_dir())
        )
        assert hub.translate(lines, beam=2) == Translator.load(sentence_model, beam=2).translate([lines])[0]
        task, models = hub.task, list(hub.models)
        search = Namespace(beam=2, max_len_b=2)
        generator = task.build_generator(models, search, prefix_allowed_tokens_fn=lambda index, _: [int(index) + 10, 2])
        for sample in hub._build_batches([hub.encode(line) for line in lines], False):
            found = task.inference_step(generator, models, sample)
            assert [best[0]["tokens"][0] - 10 for best in found] == sample["id"].tolist()

    in_a_fork(check)


def test_shards_of_a_model_with_its_own_context_add_up_to_the_whole():
    arguments = STORED / "data", STORED / "joint.pt"
    shards = [
        generate(*arguments, f"--max-len-b 30 --distributed-world-size 3 --distributed-rank {shard}")
        for shard in range(3)
    ]
    assert all(shards) and sorted(sum(shards, [])) == sorted(lines_of(STORED / "joint.fr"))


def test_flags_that_cannot_work_name_the_way_to_go(small_data, sentence_model, tmp_path):
    refused(generate_command(small_data, sentence_model, "--replace-unk"), "subwords")
    refused(generate_command(small_data, sentence_model, "--replace-unk --dataset-impl raw"), "subwords")
    refused(generate_command(small_data, sentence_model, "--beam 1001"), "at most 1,000")
    refused(generate_command(small_data, shutil.copy(sentence_model, tmp_path / "a:b.pt")), "colon")
    refused(train_command(small_data, tmp_path, flags="--bf16 --max-update 1"), "--autocast-bf16")
    with pytest.raises(UserError, match="at most 1,000"):
        Translator.load(sentence_model, beam=100_000)


def test_divergence_names_its_update_and_unequal_workers_are_not_divergence(small_data, tmp_path):
    refused(train_command(small_data, tmp_path / "a", flags="--lr 1e30 --max-update 9"), "diverged at update 3")

    def disagree():
        def check(trainer, norm):
            raise FloatingPointError(
                "Fatal error: gradients are inconsistent between workers.\nrank 0 = 1.0\nrank 1 = 2.0"
            )

        Trainer._check_grad_norms = check

    error = refused(train_command(small_data, tmp_path / "b", flags="--max-update 1"), "workers", before=disagree).err
    assert "diverged" not in error


def test_no_loader_of_an_earlier_epoch_is_left_to_wait_for(small_data, tmp_path):
    def count_workers():
        begin = TrainingRun.begin_epoch

        def counting(self, epoch):
            print("workers", len(multiprocessing.active_children()))
            begin(self, epoch)

        TrainingRun.begin_epoch = counting

    flags = "--max-tokens 9000 --max-epoch 5 --num-workers 1 --disable-validation --no-save"
    log = run(train_command(small_data, tmp_path, flags=flags), before=count_workers).out
    counts = [int(line.split()[1]) for line in log.split("\n") if line.startswith("workers")]
    assert len(counts) == 5 and max(counts) <= 1


@pytest.mark.parametrize("options", [{}, {"stock_generator": True}])
def test_one_translator_serves_several_threads(options):
    translator = Translator.load(STORED / "joint.pt", beam=2, max_len=8, **options)
    jobs = [[document] for document in documents_of(STORED / "data/raw/test")] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(translator.translate, jobs)) == list(map(translator.translate, jobs))


def test_a_checkpoint_of_fairseq_hydra_train_is_exported(tmp_path):
    ctranslate2, data = pytest.importorskip("ctranslate2"), STORED / "data"
    stack = {"layers": 1, "embed_dim": 16, "ffn_embed_dim": 16, "attention_heads": 2, "normalize_before": True}
    config = {
        "task": {"_name": "translation", "data": str(data)},
        "model": {"_name": "transformer", "encoder": stack, "decoder": {**stack, "input_dim": 16, "output_dim": 16}},
        "criterion": {"_name": "cross_entropy"},
        "optimizer": {"_name": "adam"},
        "lr_scheduler": {"_name": "fixed"},
        "optimization": {"max_update": 1, "lr": [0.001]},
        "dataset": {"max_tokens": 9000, "num_workers": 0, "required_batch_size_multiple": 1},
        "checkpoint": {"save_dir": str(tmp_path)},
        "common": {"cpu": True},
    }
    write_lines(tmp_path / "mine.yaml", ["# @package _global_", json.dumps(config)])
    run(f"fairseq-hydra_train --config-dir {tmp_path} --config-name mine", before=lambda: os.chdir(tmp_path))
    run(f"docnmt export {tmp_path}/checkpoint_last.pt --to ctranslate2 --data {data} -o {tmp_path}/served")

    def check():
        ensemble = Translator.load(tmp_path / "checkpoint_last.pt", data=data).ensemble
        sides, text = ensemble.languages.sides, ["It is rare."]
        (scored,) = ctranslate2.Translator(f"{tmp_path}/served").score_batch(*(s.pipeline.encode(text) for s in sides))
        (ours,) = ensemble.log_probs([Example(*(side.encode(text)[0] for side in sides))])
        assert scored.log_probs == pytest.approx(ours.tolist(), abs=1e-3)

    in_a_fork(check)
