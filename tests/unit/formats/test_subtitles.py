"""Subtitles keep their cues, their speakers and two lines."""

import re

import pysubs2
import pytest

from fairseq_docnmt import UserError
from support.documents import accented, hostile, unaccented
from support.edited_files import findings_of, sentences_of, translated
from support.harness import SHARED, needs_shared

TIMES = "00:01.000 --> 00:02.000"
ROLLING = """WEBVTT

00:00.500 --> 00:03.000
\x20
the<00:00.900><c> water</c><00:01.400><c> is</c><00:01.800><c> cold</c>

00:03.000 --> 00:03.010
the water is cold
\x20

00:03.010 --> 00:05.000
the water is cold
so<00:03.500><c> we</c><00:04.000><c> stay</c>
"""


def subrip(*cues):
    return "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{text}\n\n" for n, text in enumerate(cues, 1))


def lines_of(text):
    return [cue.plaintext.split("\n") for cue in pysubs2.SSAFile.from_string(text)]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "body",
    [
        f"\n{TIMES}\n \nThe door\n \n",
        f"\n{TIMES}\n\n{TIMES}\nThe door",
        f"Kind: captions\n{TIMES}\nThe door\n{TIMES}\n",
        f"\nNOTE one\n \nmore\n\nREGION\nid:one\n\nSTYLE\n::cue {{ color: red }}\n\nNOTE one\n{TIMES}\nThe door\n",
        "\n\n\none more\n100:00:01.000\t-->\t100:00:02.000\tline:0\nThe door\n",
        f"\n{TIMES}\n1984\n \none more\n{TIMES}\n<i>\nThe door\n</i>\n",
        f'\n{TIMES}\n{{"name": "one"}}\n\n{TIMES}\nmore.jpg#xywh=0,0,9,9\n\n{TIMES}\nThe door\n',
    ],
)
def test_valid_webvtt_is_translated_and_nothing_else_changes(body, newline):
    text = f"WEBVTT\n{body}".replace("\n", newline)
    assert translated("a.vtt", text, accented) == text.replace("The door", "Thḛ dọọr")


def test_text_without_times_is_reported():
    assert [code for code, _ in findings_of("a.vtt", f"WEBVTT\n\n{TIMES}\nOne\n\nTwo\n")] == ["untranslated"]


def test_the_languages_that_webvtt_states_are_heeded():
    text = "WEBVTT\nLanguage: {0}\n\n" + TIMES + "\n<lang {0}>Say</lang> <lang de>Guten Morgen</lang> {1}.\n"
    assert translated("a.vtt", text.format("en", "now"), accented) == text.format("fr", "nọw")
    with pytest.raises(UserError, match="line 2: .* in sv"):
        translated("a.vtt", text.format("sv", "nu"), str)


def test_captions_that_roll_up_are_translated_once_and_shown_again():
    assert sentences_of("a.vtt", ROLLING) == ["the water is cold so we stay"]
    assert unaccented(translated("a.vtt", ROLLING, accented)) == ROLLING
    for script in (accented, lambda _: "un mot", *map(hostile, range(20))):
        after = translated("a.vtt", ROLLING, script)
        assert re.findall("<.*?>|.*-->.*", after) == re.findall("<.*?>|.*-->.*", ROLLING)
        first, second, third = (block.split("\n")[1:] for block in re.sub("<.*?>", "", after).split("\n\n")[1:])
        assert first[1] == second[0] == third[0] != "the water is cold"


@needs_shared
def test_real_webvtt_keeps_its_times_and_tags():
    for path in SHARED.glob("data/documents/public/webvtt/*.vtt"):
        text = path.read_text()
        after = translated(path.name, text, accented)
        assert "ḛ" in after and re.findall("<.*?>|.*-->.*", after) == re.findall("<.*?>|.*-->.*", text)


@pytest.mark.parametrize(
    "cue",
    [
        "JOE: Go\nBOB: No",
        "Go\nDR. JONES (V.O.): No",
        "<i>JOE: Go</i>\n<i>BOB: No</i>",
        "Joe: Go\nBob: No",
        "[Joe] Go\n[Bob] No",
        "[door opens]\nGo",
        "Go\n>> No",
        "<v Joe>Go</v>\n<v Bob>No</v>",
        '<font color="red">Go.</font>\n<font color="blue">No.</font>',
        "Go!\nNo.",
    ],
)
def test_each_speaker_keeps_a_line(cue):
    after = translated("a.srt", subrip(cue), accented)
    assert "ọ" in after and unaccented(after).replace(" :", ":").replace(" !", "!") == subrip(cue)


def test_a_name_is_kept_and_starts_a_new_sentence():
    text = subrip("BILL: I think that", "ROSE: you are late.", "MAN: Go.")
    assert sentences_of("a.srt", text) == ["I think that", "you are late.", "MAN", "Go."]


@pytest.mark.parametrize("words", range(1, 31))
def test_a_cue_has_two_lines_while_they_can_hold_its_text(words):
    french = " ".join(["mots"] * words)
    (lines,) = lines_of(translated("a.srt", subrip("Go home"), lambda _: french))
    is_reported = [code for code, _ in findings_of("a.srt", subrip("Go home"), lambda _: french)] == ["long-cue"]
    assert " ".join(lines) == french
    assert (len(lines) <= 2) == (words <= 20) and max(map(len, lines)) <= 50
    assert is_reported == (len(lines) > 2 or max(map(len, lines)) > 42)


def test_a_full_cue_passes_words_to_its_neighbour():
    text = subrip("One two three four five six seven eight nine ten eleven", "end.")
    french = " ".join(["motif"] * 24) + "."
    cues = lines_of(translated("a.srt", text, lambda _: french))
    assert " ".join(line for lines in cues for line in lines) == french
    assert all(len(lines) <= 2 and max(map(len, lines)) <= 42 for lines in cues)
