"""What format version 1 wrote. These files are never made again: later releases must open them as they are."""

import pytest
from harness import ROOT, generate, lines_of, run, train

STORED = ROOT / "tests/stored/version1"
MODELS = {"joint": "data", "context-encoder": "data", "explicit": "data", "attention": "data", "fconv": "moses-data"}
SIZE = "--encoder-embed-dim 16 --encoder-ffn-embed-dim 16 --encoder-layers 1 --decoder-layers 1 --share-all-embeddings"


@pytest.mark.parametrize("name", MODELS)
def test_a_checkpoint_decodes_to_the_same_text(name):
    data, expected = STORED / MODELS[name], lines_of(STORED / f"{name}.fr")
    flags = f"-i {data}/raw/test.en --docids {data}/raw/test.docids --max-len 30"
    assert run(f"docnmt translate {STORED}/{name}.pt {flags}").out.split("\n")[:-1] == expected
    assert generate(data, STORED / f"{name}.pt", "--max-len-b 30") == expected


def test_the_folder_and_a_pre_trained_parent_still_train(tmp_path):
    assert run(f"docnmt inspect {STORED}/data --json").json["splits"]["train"]["documents"] == 40
    flags = f"{SIZE} --init-from {STORED}/skip-thought.pt --max-update 1"
    child = train(STORED / "data", tmp_path, "explicit_context_transformer_tiny", flags)
    assert [stage["updates"] for stage in run(f"docnmt inspect {child} --json").json["lineage"]] == [5, 1]
