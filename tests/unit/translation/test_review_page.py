"""The review page: its order, its languages, and text that stays text."""

import lxml.html
import pytest

from fairseq_docnmt import Finding, Translation
from fairseq_docnmt.findings import Severity
from fairseq_docnmt.translation.review_page import review_page


def result(line, score=-1.0, findings=(), text="text"):
    return Translation(line, text, text, score, [], [], list(findings))


def page_of(*results, name="a.txt", languages=("en", "fr")):
    return lxml.html.fromstring(review_page(name, results, languages))


def test_the_worst_findings_come_first_and_then_the_lowest_scores():
    minor, major = (Finding("loop", "message", severity) for severity in (Severity.MINOR, Severity.MAJOR))
    results = [(-0.1, []), (-3, []), (-0.1, [minor]), (-2, [minor]), (-0.1, [minor, minor]), (-0.1, [major]), (-3, [])]
    page = page_of(*(result(line, *each) for line, each in enumerate(results, 1)), result(8, 0, text=""))
    assert page.xpath("//tr/td[1]/text()") == list("6543271")


def test_a_users_text_stays_text():
    text = "</div></td></table><script>alert('1')</script><img src=\"a\"> &amp; <!-- </title>"
    page = page_of(result(1, findings=[Finding("loop", text)], text=text), name=f"{text}\udcff")
    assert page.xpath("//td/div/text()") == [text, text] and page.find(".//li").text_content() == f"loop {text}"
    assert page.findtext(".//h1") == page.findtext(".//title") == f"Review of {text}\\xff"
    assert not page.xpath("//script | //*[@src or @href]")


@pytest.mark.parametrize(
    ("language", "tag", "direction"),
    [
        ("arb_Arab", "ar", "rtl"),
        ("he", "he", "rtl"),
        ("az-Arab", "az-Arab", "rtl"),
        ("pt_BR", "pt-BR", "ltr"),
        ('x"', "", "auto"),
    ],
)
def test_each_side_has_its_language_and_direction(language, tag, direction):
    cells = page_of(result(1), languages=("en", language)).xpath("//td/div")
    assert [(cell.get("lang"), cell.get("dir")) for cell in cells] == [("en", "ltr"), (tag, direction)]
