"""Which matches vote, and the checks that they lend no meaning."""

import random

import pytest
from hypothesis import given, strategies as st

from fairseq_docnmt.corpus.generated import Storyteller
from fairseq_docnmt.memory.entries import Entry
from fairseq_docnmt.memory.index import Index
from fairseq_docnmt.memory.look_alikes import look_alikes
from fairseq_docnmt.memory.matches import MatchEncoder
from fairseq_docnmt.memory.selection import near_matches
from fairseq_docnmt.specification.context import TokenBudget
from support.scripted import ScriptedDecoder

STORY = [Entry(*pair) for seed in range(60) for pair in Storyteller(random.Random(seed)).document()]


def indexed(entries):
    return Index.of(entries, ("en", "fr"))


@given(st.sampled_from([entry for entry in STORY if " a " in entry.source]), st.integers(0, 5))
def test_a_sentence_with_one_new_word_finds_a_match_that_close(entry, place):
    words = entry.source.split()
    offer = near_matches(" ".join([*words[:place], "zebra", *words[place + 1 :]]), [indexed(STORY)])
    assert offer.best.similarity == pytest.approx(1 - 1 / len(words)) and offer.best in offer.voting


def test_the_voters_cover_different_words_and_none_is_useless():
    alike = [Entry(f"The printer in room {number} is out of order.", "En panne.") for number in range(30)]
    rare, useless = Entry("Replace the toner.", "Changez le toner."), Entry("Birds sing.", "Les oiseaux chantent.")
    index = indexed([*alike, rare, useless, *STORY])
    voting = [near.entry for near in near_matches("The printer in room 7 is out of toner.", [index]).voting]
    assert voting[0] == alike[7] and rare in voting and useless not in voting and len(voting) < 10
    assert near_matches("Xylophones rust", [index]) is None


def test_only_the_winning_translation_of_a_source_votes():
    first, second = (indexed([Entry("Open the folder.", text) for text in texts]) for texts in ("AB", "C"))
    assert [near.entry.target for near in near_matches("Open the new folder.", [first, second]).voting] == ["B"]


def test_text_of_another_kind_is_less_familiar():
    own, strange = "The baker sells a blue hat in winter.", "The renal biopsy shows a tubular necrosis in adults."
    assert near_matches(own, [indexed(STORY)]).familiarity > 0.65 > near_matches(strange, [indexed(STORY)]).familiarity


def test_a_large_memory_has_no_vote_on_unrelated_text_but_a_correction_has():
    memory = ScriptedDecoder(None).memory([entry[:2] for entry in STORY * 4])
    strange, taught = "The renal biopsy shows a tubular necrosis in adults.", "We repeated the renal biopsy."
    assert memory.near("The baker sells a blue hat in winter.").voting and not memory.near(strange).voting
    memory.remember(taught, "Nous avons refait la biopsie rénale.")
    assert [near.entry.source for near in memory.near(strange).voting] == [taught]


@pytest.mark.parametrize(
    ("sentence", "match", "expected"),
    [
        ("It is not open.", "It is open.", ["It is open."]),
        ("It does work", "It doesn't work", ["It doesn't work"]),
        ("Never do that again", "Do that again", ["do that again"]),
        (
            "Ann can see the file now",
            "Bob cannot see the file",
            ["Bob cannot see the file now", "Ann can see the file"],
        ),
        ("is it open", "Is it open ?", []),
        ("文件没有打开", "文件打开", ["文件打开"]),
        ("We left before the rain came down hard", "We left", []),
    ],
)
def test_each_small_change_gives_a_look_alike(sentence, match, expected):
    assert list(look_alikes(sentence, match)) == expected


class Swayed(ScriptedDecoder):
    """It writes one thing with votes and another without, and knows what negations are."""

    def __init__(self, with_votes, alone):
        super().__init__(None)
        self.outputs = with_votes, alone

    def _hypotheses(self, example):
        self.script = lambda source: self.outputs[example.voters is None]
        return super()._hypotheses(example)

    def likelihoods(self, examples):
        texts = [(self.source.decode(each.source), self.target.decode(each.target)) for each in examples]
        return [-5.0 * (("not" in source) != ("pas" in target)) for source, target in texts]


def chosen(line, pair, with_votes, alone):
    decoder = Swayed(with_votes, alone)
    (result,) = decoder.review([line], memory=decoder.memory([pair]))
    assert not result.findings
    return result.translation, len(decoder.calls)


def test_a_borrowed_negation_is_undone_and_borrowed_wording_is_not():
    yes, no = (
        ("The reader is on.", "La liseuse est allumée."),
        ("The reader is not on.", "La liseuse n'est pas allumée."),
    )
    assert chosen(no[0], yes, yes[1], "Le lecteur n'est pas allumé.") == ("Le lecteur n'est pas allumé.", 2)
    assert chosen(yes[0], no, no[1], "Le lecteur est allumé.") == ("Le lecteur est allumé.", 2)
    assert chosen(no[0], yes, no[1], "Le lecteur n'est pas allumé.") == (no[1], 1)
    assert chosen(no[0], yes, yes[1], "Le lecteur est allumé.") == (yes[1], 2)  # The model alone does no better.


def test_a_negation_is_not_borrowed_from_a_match_that_shares_only_a_phrase():
    sources = (
        "If the limit is {}set, use the value in the policy.",
        "Logging stops when a handler is {}set by a caller.",
    )
    for own, theirs, borrowed, right in (("", "not ", "n'est pas", "est"), ("not ", "", "est", "n'est pas")):
        pair = sources[1].format(theirs), f"Le journal cesse si un gestionnaire {borrowed} défini par un appelant."
        outputs = [f"Si la limite {verb} définie, utilisez la valeur de la politique." for verb in (borrowed, right)]
        assert chosen(sources[0].format(own), pair, *outputs) == (outputs[1], 2)


def test_a_borrowed_number_is_undone():
    pair = ("Wait 15 minutes.", "Patientez 15 minutes.")
    assert chosen("Wait 30 minutes.", pair, pair[1], "Attendez 30 minutes.")[0] == "Attendez 30 minutes."


def test_a_clause_that_the_votes_skip_comes_back():
    pair = (
        "Write to us by mail or by phone on any day.",
        "Écrivez-nous par courrier ou par téléphone tous les jours de la semaine.",
    )
    line = "Visit our centre in the old town, or write to us by mail or by phone on any day."
    whole = f"Visitez notre centre dans la vieille ville, ou {pair[1].lower()}"
    assert chosen(line, pair, pair[1], whole) == (whole, 2)


def test_a_match_that_is_longer_than_the_model_writes_votes_with_its_start():
    decoder = ScriptedDecoder(None)
    encoder = MatchEncoder(decoder.source, decoder.target, [TokenBudget(source=6, output=4)], bare=True)
    match = encoder.match(Entry("one two three", "un deux trois quatre cinq six"))
    assert match.target.tolist() == decoder.target.encode(["un deux trois quatre"])[0][:-1].tolist()
    assert encoder.match(Entry("one two three four five six seven", "sept")) is None
