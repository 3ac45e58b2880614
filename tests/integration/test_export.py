import subprocess
import sys

import ctranslate2
import pytest
import sentencepiece

from support.harness import generate, generate_command, lines_of, refused, run, train


@pytest.mark.slow
def test_stock_fairseq_decodes_an_export_without_the_plugin(small_data, joint_model, tmp_path):
    fconv = train(small_data, tmp_path / "run", "fconv_chained_tiny", "--max-update 3")
    for name, model in (("joint", joint_model), ("fconv", fconv)):
        run(f"docnmt export {model} --to fairseq -o {tmp_path}/{name}")
    flags = "--max-len-b 15 --required-batch-size-multiple 1 --post-process sentencepiece --num-workers 0 --cpu"
    exported = f"{tmp_path}/joint/model.pt:{tmp_path}/fconv/model.pt"
    command = [sys.executable, "-m", "fairseq_cli.generate", small_data, "--path", exported, *flags.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

    def scored(log):
        rows = sorted(line.split("\t") for line in log.split("\n") if line.startswith("D-"))
        return [text for *_, text in rows], [float(score) for _, score, _ in rows]

    ours = run(generate_command(small_data, f"{joint_model}:{fconv}", flags)).out
    assert scored(result.stdout)[0] == scored(ours)[0] != []
    assert scored(result.stdout)[1] == pytest.approx(scored(ours)[1], abs=1e-4)


def test_ctranslate2_translates_with_the_exported_files_alone(small_data, small_corpus, joint_model, tmp_path):
    run(f"docnmt export {joint_model} --to ctranslate2 -o {tmp_path}/export")
    source, target = (
        sentencepiece.SentencePieceProcessor(str(tmp_path / f"export/spm.{side}.model")) for side in ("en", "fr")
    )
    pieces = source.encode(lines_of(small_corpus / "test.en"), out_type=str)
    results = ctranslate2.Translator(str(tmp_path / "export"), intra_threads=1).translate_batch(pieces, beam_size=1)
    assert [target.decode(result.hypotheses[0]) for result in results] == generate(small_data, joint_model, "--beam 1")


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize(
    ("arch", "target", "reason"),
    [
        ("context_encoder_transformer_tiny", "fairseq", "SummingEncoder"),
        ("sentence_transformer_tiny --concat-source 1", "fairseq", "neighbouring sentences"),
        ("context_attention_transformer_tiny", "ctranslate2", "neighbouring sentences"),
        ("fconv_chained_tiny", "ctranslate2", "only plain Transformers"),
    ],
)
def test_any_other_model_is_told_why_not(arch, target, reason, small_data, tmp_path):
    model = train(small_data, tmp_path / "run", arch, "--max-update 1")
    refused(f"docnmt export {model} --to {target} -o {tmp_path}/export", reason)
    refused(f"docnmt export {model} --to {target} -o {tmp_path}/run", "new or empty")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
