import pytest
from hypothesis import example, given, strategies as st

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.bpe import BytePairs
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.text.moses import Truecaser
from fairseq_docnmt.text.pipeline import Pipeline
from fairseq_docnmt.text.sentencepieces import SentencePieces
from support.harness import lines_of

AWKWARD = ["</s>", "<unk>", "<s>", "<pad>", "<brk>", "\\", "@@", "@", "▁", " ", "\u00a0", "m²", "&", "<0x41>", "\u2028"]
TEXT = st.lists(st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"))).map("".join)


@pytest.fixture(scope="module", params=["sentencepiece", "subword-nmt", "none"])
def pipeline(request, corpus):
    lines = lines_of(corpus / "train.fr")[:500] + [" ".join(AWKWARD[:8]) + " dose@@"] * 50
    learn = {"sentencepiece": SentencePieces.learn, "subword-nmt": BytePairs.learn}.get(request.param)
    return Pipeline("fr", request.param, subword_model=learn(lines, 500) if learn else None)


@given(TEXT)
@example("dose@@ twice @@ ▁ low▁speed </s> \\</s>")
def test_any_text_survives_apart_from_normalisation(pipeline, text):
    (tokens,) = pipeline.encode([text])
    assert pipeline.decode(tokens) == normalize(text)
    assert " ".join(tokens).split() == tokens, "fairseq splits at white space"
    assert not {"</s>", "<s>", "<pad>", "<unk>", "<brk>"} & set(tokens)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "She said “it’s the dogs’ bowl” and ‘left’ it, didn’t she?"),
        ("en", "“One,” he said. “Two.” O’Brien's bill is 5 & more."),
        ("fr", "L’eau qu’il boit aujourd’hui est « très » froide, n'est-ce pas ?"),
        ("de", "Er sagte „gut“ und ‚nein‘ dazu."),
    ],
)
@pytest.mark.parametrize("escape", [False, True])
def test_moses_puts_quotes_back_where_they_were(language, text, escape):
    pipeline = Pipeline(language, moses=True, moses_escape=escape)
    (tokens,) = pipeline.encode([text])
    assert len(tokens) > len(text.split())
    assert pipeline.decode(tokens) == text


def test_truecasing_lowers_only_words_that_are_usually_lower():
    model = Truecaser.learn(["We saw the Paris office .", "They left the office in Paris ."])
    pipeline = Pipeline("en", moses=True, truecase_model=model)
    assert pipeline.encode(["The office.", "Paris left."]) == [["the", "office", "."], ["Paris", "left", "."]]
    assert pipeline.decode(["the", "office", "."]) == "The office."
    assert pipeline.decode(["the", "office", "."], keep_tokenized=True) == "the office ."


def test_vocabulary_size_is_a_ceiling_and_the_least_size_is_named():
    lines = ["a small text"] * 3
    assert len(SentencePieces(SentencePieces.learn(lines, 30_000)).processor) < 400
    with pytest.raises(UserError, match=r"Use \d+ or more") as refusal:
        SentencePieces.learn(lines, 100)
    least = int(str(refusal.value).split()[-3])
    SentencePieces.learn(lines, least)
    with pytest.raises(UserError):
        SentencePieces.learn(lines, least - 1)
