"""Whatever a user could call at commit 6f3b453 is still there. The stored snapshot is never made again."""

import json

import pytest
from harness import ROOT
from interface import PARTS, STORED

from fairseq_docnmt import Translator

RELEASED = json.loads((ROOT / "tests/stored/interface-6f3b453.json").read_text())


def breaks(released, today, place=""):
    """Each difference that could break a caller. Additions are none, unless they are required."""
    if isinstance(released, dict):
        for key, value in released.items():
            yield from breaks(value, today[key], f"{place}/{key}") if key in today else [f"{place}/{key} is gone"]
    elif place.endswith("/required"):
        yield from (f"{place}: {name} is new" for name in today if name not in released)
    elif isinstance(released, list):
        yield from (f"{place}: {name} is gone" for name in released if name not in today)
    elif released != today:
        yield f"{place} was {released} and is {today}"


@pytest.mark.parametrize("part", RELEASED)
def test_the_released_interface_is_a_subset_of_todays(part):
    assert list(breaks(RELEASED[part], PARTS[part]())) == []


def test_load_takes_each_released_decoding_option_as_a_keyword():
    options = {"beam": 2, "lenpen": 0.5, "max_len": 9, "batch_size": 3, "keep_tokenized": True}
    options |= {"stock_generator": True, "int8": False, "cuda_graphs": False}
    assert options.keys() == RELEASED["python"]["decoding.translator.DecodingOptions"]["parameters"].keys()
    loaded = Translator.load(STORED / "joint.pt", cpu=True, **options).options
    assert {name: getattr(loaded, name) for name in options} == options


def test_the_comparison_allows_additions_and_finds_each_kind_of_break():
    released = {"flags": {"-a": {"default": "1", "choices": ["x", "y"]}, "-b": {}}, "required": ["-b"]}
    wider = {"flags": {"-a": {"default": "1", "choices": ["x", "y", "z"]}, "-b": {}, "-c": {}}, "required": []}
    broken = {"flags": {"-a": {"default": "2", "choices": ["x"]}, "-c": {}}, "required": ["-c"]}
    assert list(breaks(released, wider)) == []
    assert list(breaks(released, broken)) == [
        "/flags/-a/default was 1 and is 2",
        "/flags/-a/choices: y is gone",
        "/flags/-b is gone",
        "/required: -c is new",
    ]
