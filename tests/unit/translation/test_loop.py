"""The loop, with a scripted decoder: what it tries, in which order, and what it chooses."""

import random
from dataclasses import replace

import pytest

from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.markup.glossary import Glossary
from fairseq_docnmt.specification.context import ContextUse
from fairseq_docnmt.translation import checks, remedies, stream
from fairseq_docnmt.translation.attempts import Sentence, Wording
from fairseq_docnmt.translation.conversation import Conversation
from fairseq_docnmt.translation.history import History
from fairseq_docnmt.translation.loop import Loop
from support.architectures import generator_of, lively
from support.models import random_document
from support.scripted import ScriptedDecoder

GLOSSARY = Glossary.load({"lamp": "lanterne"}, "en", "fr")


def words(letter, count):
    return [f"{letter}{'abcdefghij'[number // 10 % 10]}{'abcdefghij'[number % 10]}" for number in range(count)]


def codes(result):
    return [finding.code for finding in result.findings]


def test_sound_translations_cost_one_search_for_all_documents():
    decoder = ScriptedDecoder({"one": "un", "two": "deux", "three": "trois"}.get)
    results = decoder.review(["one", "", "two"], ["three"])
    assert [result.translation for result in results] == ["un", "", "deux", "trois"]
    assert decoder.asked == [["one", "two", "three"]] and not any(map(codes, results))


def test_a_later_hypothesis_without_the_fault_saves_a_retry():
    decoder = ScriptedDecoder(lambda _: ["Ouvrir", "Ouvrir X1 X1", "Ouvrez X1", "Ouvre X1"])
    (result,) = decoder.review(["Open {0}"])
    assert (result.translation, result.score, result.findings, len(decoder.calls)) == ("Ouvrez {0}", -3, [], 1)


def test_only_faulty_sentences_are_tried_again_together_and_each_retry_keeps_what_the_last_has_mended():
    answers = {"Open P1": "Ouvrez P1", "Light the lamp P1": "Allumez la lampe P1"}
    answers["Light the lanterne P1"] = "Allumez la lanterne P1"
    decoder = ScriptedDecoder(lambda source: answers.get(source, "Rien"))
    results = decoder.review(["Open {0}", "Nothing", "Light the lamp {0}"], glossary=GLOSSARY, guards=False)
    assert decoder.asked[1:3] == [list(answers)[:2], list(answers)[2:]]
    assert [result.translation for result in results] == ["Ouvrez {0}", "Rien", "Allumez la lanterne {0}"]
    assert not any(result.findings for result in results)


def test_a_lost_span_weighs_more_than_a_missing_term_and_a_tie_goes_to_the_first():
    outputs = iter([["la lanterne", "la lampe X1"]])
    (result,) = ScriptedDecoder(lambda _: next(outputs, "une lampe X1")).review(["the lamp {0}"], glossary=GLOSSARY)
    assert (result.translation, codes(result)) == ("la lampe {0}", ["missing-term"]) and result.score == -2


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_model_writes_no_attempt_is_made_twice_and_no_doubt_is_reported(seed):
    rng, vocabulary = random.Random(seed), ["X1", "P1", "X2", "lanterne", *words("w", 5)]

    def babble(source, earlier):
        return [" ".join(rng.choices(vocabulary, k=rng.randint(4, 30))) for _ in range(2)]

    decoder = ScriptedDecoder(babble, window=1)
    results = decoder.review([f"The {word} lamp is at {{0}} now" for word in words("s", 4)], glossary=GLOSSARY)
    whole = [each for call in decoder.calls for each in call if len(each.source) > 7]  # Halves may come twice.
    searches = [(each.index, each.source.tobytes(), bool(each.target_before), each.limits) for each in whole]
    assert len(searches) == len(set(searches)) >= 4
    for result in results:
        assert result.translation.count("{0}") == 1
        assert (
            "lanterne" in result.translation or "missing-term" in codes(result) or result.translation == result.source
        )
        assert all(finding.severity < Severity.DOUBT for finding in result.findings)
        assert result.warnings == [finding.message for finding in result.findings]


def test_documents_advance_side_by_side_and_the_chosen_retry_becomes_context():
    decoder = ScriptedDecoder(lambda source, _: source.replace("X1", "").upper(), window=1)
    decoder.review(["a {0}", "b", "c"], ["d", "e"])
    assert decoder.asked == [["a X1", "d"], ["a P1", "e"], ["b"], ["c"]]
    earlier = [[decoder.target.decode(ids) for ids in example.target_before] for example in sum(decoder.calls[1:], [])]
    assert earlier == [[], ["D"], ["A P1"], ["B"]]


@pytest.mark.parametrize("chunk", [1, 2, 3, 50])
def test_neighbours_come_from_the_same_document_however_the_input_is_chunked(chunk, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_LINES", chunk)
    decoder = ScriptedDecoder(str.upper, context=ContextUse(reads=("next",), reads_earlier=2))
    decoder.review(["a", "b", "12", "c", "d"], ["e"], ["f", "g"])
    seen = []
    for example in sum(decoder.calls, []):
        following = [] if example.source_after is None else [example.source_after]
        sides = (example.source_before, [example.source], following)
        seen.append("|".join("".join(map(decoder.source.decode, side)) for side in sides))
    assert seen == ["|a|b", "a|b|c", "ab|c|d", "bc|d|", "|e|", "|f|g", "f|g|"]


def test_a_conversation_keeps_only_what_the_model_reads():
    talk = ScriptedDecoder(lambda source, _: source.upper(), window=2).stream()
    conversation = Conversation(talk)
    for word in words("w", 20):
        conversation.translate(word)
    assert len(talk.history._sources) == len(talk.history._outputs) == 2


EARLIER, OWN = words("e", 12), words("o", 12)


@pytest.mark.parametrize(
    ("output", "searches", "falls_back"),
    [
        (OWN[:1], 3, True),
        (OWN[:5], 3, True),
        (EARLIER + OWN, 3, True),
        (EARLIER[:6] + OWN, 3, True),
        (OWN * 3, 3, True),
        (["other", *OWN[1:]], 2, False),
        (EARLIER[:6] + OWN[6:], 3, False),
    ],
)
def test_a_translation_that_loses_or_repeats_text_gives_way_to_the_sentences_own(output, searches, falls_back, caplog):
    decoder = ScriptedDecoder(lambda source, earlier: " ".join(output) if earlier else source, window=1)
    with caplog.at_level("INFO", "fairseq_docnmt"):
        _, second = decoder.review([" ".join(EARLIER), " ".join(OWN)], guards=False)
    assert (second.translation.split(), second.findings) == (OWN if falls_back else output, [])
    assert len(decoder.calls) == searches
    assert f"1 sentences had context in the window; {int(falls_back)} of them" in caplog.text


def test_a_window_that_is_cut_short_gives_way_unless_the_sentence_alone_is_too():
    def second(alone):
        decoder = ScriptedDecoder(lambda _, earlier: "w x y z z" if earlier else alone, window=1, max_len=4)
        result = decoder.review(["a b c", "d e f"], guards=False)[1]
        return result.translation, codes(result)

    assert second("p q r") == ("p q r", [])
    assert second("p q r s t") == ("w x y z", ["cut-short"])


@pytest.mark.parametrize("length", [1, 9, 19, 20, 25, 29, 30, 41, 64, 100])
def test_halves_lose_nothing_of_what_a_model_would_cut_off(length):
    decoder = ScriptedDecoder(lambda source: " ".join(f"{word} {word}" for word in source.split()), longest_output=40)
    (result,) = decoder.review([" ".join(words("w", length))], guards=False)
    assert result.translation.split() == sorted(words("w", length) * 2)
    assert codes(result) == (["long-output"] if length >= 20 else [])
    assert max(len(example.source) for call in decoder.calls for example in call) <= 30


def test_halves_are_cut_at_punctuation_and_the_second_reads_the_first():
    first, second = " ".join(words("a", 12)) + ",", " ".join(words("b", 20))
    decoder = ScriptedDecoder(lambda source, _: source.upper(), window=1, longest_output=40)
    decoder.review([f"{first} {second}"], guards=False)
    assert decoder.asked == [[first], [second]]
    assert list(map(decoder.target.decode, decoder.calls[1][0].target_before)) == [first.upper()]


def test_a_short_sentence_that_loops_is_not_halved():
    decoder = ScriptedDecoder(lambda _: "encore " * 99, longest_output=40)
    assert codes(decoder.review(["Once more now"])[0]) == ["loop", "invented-text"]
    assert all(len(source.split()) == 3 for call in decoder.asked for source in call)


def test_a_line_that_the_model_cannot_take_is_cut_at_sentences_and_not_after_a_title():
    sentences = ["Dr. Smith saw Mr. Jones there.", "He left, and then he came back again."]
    decoder = ScriptedDecoder(str, max_source=7)
    (result,) = decoder.review([" ".join(sentences)], guards=False)
    assert decoder.asked == [[sentences[0], "He left,", "and then he came back again."]]
    assert (result.translation, codes(result)) == (" ".join(sentences), ["long-source"])


def test_a_new_check_and_its_remedy_are_one_function_each(monkeypatch):
    def rude(candidate, handling):
        if "zut" in candidate.text:
            yield Finding("rude", "it swears", Severity.MINOR)

    def politely(leader, code, handling):
        yield leader.retried(code, handling.encode(f"{leader.sentence.text} please", leader.sentence.tags.passage))

    monkeypatch.setattr(checks, "TEXT_CHECKS", (*checks.TEXT_CHECKS, rude))
    monkeypatch.setitem(remedies.FOR_FAULTS, "rude", (politely,))
    mended, left = ScriptedDecoder(lambda source: "Partez" if source == "Go please" else "zut").review(["Go", "No"])
    assert (mended.translation, codes(mended), left.translation, codes(left)) == ("Partez", [], "zut", ["rude"])


def test_documents_in_step_equal_one_sentence_at_a_time():
    generator = generator_of([lively("both concatenated"), lively("attention with output")], batch_size=3)
    documents = [random_document(length, seed=length) for length in (5, 1, 3, 4)]
    expected = []
    for document in documents:
        output = []
        for example in document:
            output.append(
                generator.decode_like_fairseq([replace(example, target=None, target_before=list(output))])[0][0][
                    "tokens"
                ].numpy()
            )
        expected += [tokens.tolist() for tokens in output]
    sources = [(number, example.source) for number, document in enumerate(documents) for example in document]
    sentences = [Sentence(number, position, Wording(ids)) for position, (number, ids) in enumerate(sources)]
    history = History(generator.context)
    history.add_sources(sentences)
    assert [best.tokens.tolist() for best, *_ in Loop(generator).run(sentences, history)] == expected
