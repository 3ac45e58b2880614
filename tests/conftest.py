import os
from collections import Counter

import pytest
import torch
from hypothesis import HealthCheck, settings

from fairseq_docnmt.corpus.generated import write_generated_corpus
from support.harness import built_once, prepare, run, train

settings.register_profile(
    "quick", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


# A worker takes a whole file, so that neither waits for a model that the other trains. These go first, so that
# both finish together.
SLOWEST_FILES = "imported_models window target_context context_models docs training adaptation import fast_paths"


@pytest.hookimpl(tryfirst=True)  # Before `-m` looks at the marks.
def pytest_collection_modifyitems(items):
    cases = Counter()
    for item in items:
        if mark := item.get_closest_marker("quick_cases"):
            cases[item.function] += 1
            if cases[item.function] > mark.args[0]:
                item.add_marker(pytest.mark.slow)
    ranks = {f"test_{name}": rank for rank, name in enumerate(SLOWEST_FILES.split())}
    items.sort(key=lambda item: len(ranks) if "unit" in item.path.parts else ranks.get(item.path.stem, len(ranks)))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.device_count():
        pytest.skip("no GPU")


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(store):
    """Keeps memories' indexes out of the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCNMT_CACHE", str(store / "cache"))
        yield


@pytest.fixture(scope="session")
def corpus(store):
    return built_once(store / "corpus", lambda folder: write_generated_corpus(folder, 800, 30))


@pytest.fixture(scope="session")
def data(store, corpus):
    return built_once(store / "data", lambda folder: prepare(corpus, folder))


@pytest.fixture(scope="session")
def small_corpus(store):
    return built_once(store / "small-corpus", lambda folder: write_generated_corpus(folder, 40, 6, seed=2))


@pytest.fixture(scope="session")
def small_data(store, small_corpus, data):
    """A few batches an epoch, with the dictionaries of `data`."""
    return built_once(store / "small-data", lambda folder: prepare(small_corpus, folder, f"--like {data}"))


@pytest.fixture(scope="session")
def trained(store, data):
    """Trains a model on `data` the first time that it is asked for."""

    def model(name, arch, flags, **kwargs):
        return (
            built_once(store / name, lambda folder: train(data, folder, arch, flags, **kwargs)) / "checkpoint_last.pt"
        )

    return model


@pytest.fixture(scope="session")
def sentence_model(trained):
    return trained("sentence", "sentence_transformer_tiny", "--max-update 300")


@pytest.fixture(scope="session")
def joint_model(trained, sentence_model):
    return trained(
        "joint", "joint_skip_thought_transformer_tiny", f"--init-from {sentence_model} --lr 1e-3 --max-update 30"
    )


@pytest.fixture(scope="session")
def public(store, corpus):
    """Builds a small Hugging Face folder of a family, and imports it as `imported.pt` beside it."""
    from support.public_models import build_public_model

    def build(name, folder):
        folder.mkdir()
        build_public_model(name, folder / "original", corpus)
        run(f"docnmt import {folder}/original -s en -t fr -o {folder}/imported.pt")

    return lambda name: built_once(store / f"public-{name}", lambda folder: build(name, folder))
