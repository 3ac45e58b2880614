"""Template code in a page stays byte for byte, and the prose around it is translated."""

import html
import random

import jinja2
import pytest

from support.documents import accented, hostile, unaccented
from support.edited_files import sentences_of, translated

PAGE = "page.html"
OUTPUTS = [
    "{{ user.name }}", '{{ note|default:"<none>" }}', "{{ {'one': {'more': 2}} }}", '{{ "}}" }}', "{{{ body }}}", "{{ a > b ? one : more }}",
    "{{ .Page.Title }}", "<%= user.name %>", "<%= note > more ? 'one' : 'none' %>", "<?= $user->name ?>", '<?php echo "?> one"; ?>',
    "${order.total}", "{% url 'home' %}", "{!! $note !!}", "{$note}", "*|NOTE|*", "[[ note ]]",
]  # fmt: skip
BLOCKS = [
    ("{% if one > more %}", "{% endif %}"), ("{%- for note in notes -%}", "{%- endfor %}"), ("{{#each notes}}", "{{/each}}"),
    ("{{ range .Notes }}", "{{ end }}"), ("<% notes.each do |note| %>", "<% end %>"), ("<?php if ($one->more) { ?>", "<?php } ?>"),
    ("@if (one > more) {", "} @else if (note) { }"), ("@for (note of notes; track note.id) {", "}"), ("@foreach ($notes as $note)", "@endforeach"),
    ("{#if one}", "{/if}"), ("<#if one>", "</#if>"), ("[% IF one %]", "[% END %]"), ("{% raw %}", "{% endraw %}"),
]  # fmt: skip
NOT_PROSE = [
    "{# one <b>note</b> #}", "{{!-- one }} note --}}", "{{! it's one note }}", "{{/* one note */}}", "<%-- one %> note --%>",
    "{% comment %}one <p>note{% endcomment %}", "{% highlight ruby %}puts 'one'{% endhighlight %}", '{% schema %}{"name": "one"}{% endschema %}',
    "{% block bodyclass %}one more{% endblock %}", "{% block setup %}\nopen(door);\n{% endblock %}", "{% capture to %}/one/more{% endcapture %}",
    "<?php\n// it's one\n$note = '<p>one</p>';\n?>", "@let note = one + more;",
    "<?php $note = <<<END\nit's one\nEND;\n?>", "{{< highlight go >}}open(one){{< /highlight >}}",
]  # fmt: skip


def check(page, codes, count):
    after = translated(PAGE, page, accented)
    assert after.count("dọọr") == count
    assert html.unescape(unaccented(after)) == page
    assert [after.count(code) for code in codes] == [page.count(code) for code in codes]


@pytest.mark.parametrize("code", OUTPUTS)
def test_an_output_is_a_word_of_its_sentence(code):
    page = f'<p id={code} {code} title="The door of {code} is red">The door of {code} is red.</p>'
    assert sentences_of(PAGE, page) == ["The door of X1 is red", "The door of X1 is red."]
    check(page, [code], 2)


@pytest.mark.parametrize(("opening", "closing"), BLOCKS)
def test_prose_between_statements_is_translated_and_stays_between_them(opening, closing):
    page = f"<div>The door\n{opening}\n  One door\n{closing}\nNo door</div>"
    assert sentences_of(PAGE, page) == ["The door", "One door", "No door"]
    check(page + f'<input {opening} checked {closing} title="The door">', [opening, closing], 4)


@pytest.mark.parametrize("code", NOT_PROSE)
def test_comments_and_blocks_of_code_stay(code):
    check(f"<p>The door.</p>\n{code}\n<p>One door.</p>", [code], 2)


@pytest.mark.parametrize(
    "page",
    [
        "<p>Type {{ at the door.</p><p>Type }} at the door.</p>",
        "<style>@media print{#top{color:red}}</style><p>The door.</p>{# note #}<p>One door.</p>",
        '<script>start = "<%";</script><p>The door.</p><%= name %><p>One door.</p>',
        "<h{{ level }}>The door</h{{ level }}><{{ tag }} class=a>One door</{{ tag }}>",
        '{% if a %}<div translate="no">{% else %}<div translate="no">{% endif %}More</div><p>The door.<p>One door.',
        "<p>The door.<p>One door.<?php echo 'no closing tag';",
    ],
)
def test_signs_that_only_look_like_code_hide_no_prose(page):
    check(page, [], 2)


def test_each_branch_inside_a_sentence_is_translated_in_the_whole_sentence():
    french = {"The X1 door is open.": "La porte X1 est ouverte.", "The X1 door is shut.": "On a fermé la porte X1."}
    page = "<p>The {{ kind }} door is {% if free %}open{% else %}shut{% endif %}.</p>"
    template = jinja2.Template(translated(PAGE, page, french.get))
    assert template.render(kind="A", free=True) == "<p>La porte A est ouverte.</p>"
    assert template.render(kind="A", free=False) == "<p>On a fermé la porte A.</p>"
    check(page, ["{{ kind }}"], 1)


def test_optional_words_and_plural_endings_leave_their_sentence_whole():
    assert sentences_of(PAGE, "Open the {% if a %}green {% endif %}door.") == ["Open the green door."]
    for ending in ("{{ total|pluralize }}", "{% if total != 1 %}s{% endif %}"):
        assert sentences_of(PAGE, f"We have {{{{ total }}}} door{ending} here.") == ["We have 1 door here."]


def test_signs_that_the_page_spells_as_references_do_not_become_code():
    page = "<p>The door &#123; of &#125; me&#64;home</p>"
    assert unaccented(translated(PAGE, page, accented)) == page


def test_jinja_finds_the_same_code_whatever_the_model_writes():
    def code_in(page):
        environment = jinja2.Environment()
        environment.parse(page)
        return {value for _, kind, value in environment.lex(page) if kind not in ("data", "whitespace")}

    def fragment(rng, depth):
        inner = (
            (lambda: "".join(fragment(rng, depth - 1) for _ in range(rng.randrange(1, 4))))
            if depth
            else lambda: "one door"
        )
        shapes = [
            "Open the door. ", "the door ", "{{ a > b }} ", "{# note #}", "<b>§</b>", "<p>§</p>\n", '<img alt="A {{ c }} door">',
            "{% if a %}§{% endif %}", "{% if b %}§{% else %}§{% endif %}", "{% for c in d %}§{% endfor %}",
        ]  # fmt: skip
        return "".join(inner() if sign == "§" else sign for sign in rng.choice(shapes))

    for seed in range(150):
        rng = random.Random(seed)
        page = "".join(fragment(rng, 2) for _ in range(4))
        assert translated(PAGE, page, str) == page
        assert code_in(translated(PAGE, page, hostile(seed))) == code_in(page), page
