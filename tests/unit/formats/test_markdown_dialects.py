"""Each generator's syntax stays, and the prose in and around it is translated."""

import html
import random
import re
from collections import Counter

import lxml.html
import pytest

from fairseq_docnmt import UserError
from fairseq_docnmt.formats.registry import BY_ENDING
from support.documents import HOSTILE, backwards, hostile
from support.harness import SHARED, needs_shared
from support.markdown import dotted, translated, undotted, without_anchors

# In each page, «» enclose what is to be translated. Every other character must stay.
MKDOCS = [
    "!!! warning\n\n    «Do not touch the oven.»\n\n        code inside\n",
    '???+ note inline end "«Read» *«this»* «first»"\n    «One thing.»\n\n    - «an item»\n        - «a second»\n',
    '=== "«Small oven»"\n\n    ``` py title="main.py"\n    open(door)\n    ```\n\n    ===+ "«Inner»"\n\n        «Deep text.»\n',
    '1.  «A step»\n\n    !!! tip ""\n\n        «Inside a list.»\n',
    "/// note | «Some title»\n    type: warning\n\n«Some content»\n///\n\n/// html | pre\nraw words\n///\n",
    "«First term»\n«Second term»\n:   «A box that bakes.»\n\n    «More about it.»\n",
    "«The» Oven «is hot.»\n\n*[Oven]: «A box that bakes»\n",
    '--8<-- "includes/notes.md"\n\n--8<--\nfirst file.md\n--8<--\n\n[TOC]\n',
    "(first-steps)=\n«Open the door.»\n",
    "«Press» ++ctrl+alt+delete++ «and» :material-cog:{ .large } «to see» ==«marked»== «and» ^^«new»^^ «words.»\n",
    '[«Go on»](next.md){ .md-button title="«Next page»" }\n\n«Read this first.»\n{: .warning #note }\n',
    "«The area is» \\(x_one^2\\) «or» $a_{min} < b$ «here.»\n\n$$\n\\text{one} + two\n$$\n\n\\[\na * b\n\\]\n",
    "\\begin{align}\none &= two\n\n\\end{align}\n",
    '<div class="grid" markdown>\n\n-   __«One card»__\n\n    ---\n\n    «Its text»\n\n</div>\n',
    "::: package.module\n    options:\n      show_source: false\n\n«After it.»\n",
    "| «Name» | «Use» |\n|---|---|\n| `one | two` | «the choice» |\n",
    "«See» [«the manual»][defined.elsewhere] «and» owner/repo#12 «too.»\n",
    "#«Tight title» {#one}\n«Its text.»\n\n##«Tight heading» {#two}\n",
    "i. «First item»\nii. «Second item»\n",
    "«A note»[^one]\n\n[^one]:\n    «Its text.»\n\n    «More text.»\n",
]
DOCUSAURUS = [
    ":::tip «Keep a copy»\n\n«Store it.»\n\n:::\n\n::::note[«Your» **«own»** «title»]{.wide}\n«Wear gloves.»\n::::\n",
    "import Tabs from '@theme/Tabs';\nimport {\n  one,\n\n  two\n} from './x';\n\n«Run this.»\n",
    "export const Box = ({children}) => (\n  <div>\n\n    {children}\n  </div>\n);\n\n«export these files to a disk.»\n",
    '<Tabs groupId="system">\n  <TabItem value="one" label="«Red apple»" default>\n    «An apple.»\n\n    - «one»\n    - «two»\n\n'
    "    ```js\n    const one = two;\n    ```\n  </TabItem>\n</Tabs>\n",
    "<Tabs\n  values={[\n    {label: '«Green pear»', value: 'pear'},\n  ]}>\n<TabItem value=\"pear\">«A pear»</TabItem>\n"
    '<TabItem value="other">«Another»</TabItem>\n</Tabs>\n',
    "«This is» <Mark style={{color: 'deep red'}}>«a word»</Mark> «for» {props.name} «here.» {/* for authors */}\n",
    "<details>\n  <summary>«Show more»</summary>\n  «It is» **«simple»** «here.»\n</details>\n",
    '<CodeBlock language="js">{`const one = \'two\'`}</CodeBlock>\n\n<Snippet text="npm install oven" />\n',
    "```mdx-code-block\n<Window>\n```\n\n«Inside it.»\n\n```mdx-code-block\n</Window>\n```\n",
    '<img src={require(\'./oven.png\').default} alt="«An oven»" />\n\n> <Card\n>   kind="large one"\n> />\n',
    '::video[«A short film»]{id="one"}\n',
]
HUGO_AND_JEKYLL = [
    "{{< highlight python >}}\nfor item in items:\n\n    print(item)\n{{< /highlight >}}\n",
    "{% highlight ruby %}\ndef show\n  puts 'Open the door now.'\nend\n{% endhighlight %}\n",
    '{{% notice warning %}}\n«Read the» [«manual»]({{< ref "a b.md" >}}) «first.»\n{{% /notice %}}\n',
    "{{< unknown >}}\n«The door is open.»\n{{< /unknown >}}\n\n{{< unknown >}}\nname = 'oven'\n{{< /unknown >}}\n",
    '{{< figure\n  src="oven.png"\n  caption="«An old oven»" >}}\n\n{{< details "«Show more»" >}}«Here»{{< /details >}}\n',
    "«Write» {{</* figure src=one */>}} «or» {% raw %}`{{ page.title }}`{% endraw %} «there.»\n",
    "{% if user.admin %}«You may.»{% else %}«You may not.»{% endif %}\n",
    '{% for post in site.posts %}\n- [{{ post.title }}]({{ post.url }}) «is new»\n{% endfor %}\n{% include note.html content="«Be careful»" %}\n',
    "{% comment %}\nNot for readers.\n{% endcomment %}\n\n{::comment}\nNor this one.\n{:/comment}\n",
    "{% raw %}\nfor item in items:\n  print(item)\n{% endraw %}\n\n{% raw %}\n«Write» {{ name }} «there.»\n{% endraw %}\n",
    '<div class="note">\n  <p>\n\n      «See the» <a href="{{ "/docs/" | relative_url }}">«manual»</a> «now.»\n  </p>\n</div>\n',
    '{{< tabs >}}\n{{< tab codelang="sh" >}}\nmake all\n{{< /tab >}}\n{{< tab >}}\n«Open it.»\n{{< /tab >}}\n{{< /tabs >}}\n',
    '{% panel %}\n<p class="lead">«Porridge is good.»</p>\n{% endpanel %}\n',
    "| «one» | «two» |\n| «three» | «four» |\n",
]
GITHUB = [
    "> [!NOTE]\n> «Useful to know.»\n\n> [!TIP]+ «Own title»\n> «More.»\n",
    '::: {.callout-note title="«Take care»"}\n«The pump is new.»\n:::\n',
    '![«The» *«old»* «oven»](oven.png "«Our oven»")\n\n[one]: https://example.org "«Our site»"\n',
    "«Put the» <code> «tag around» <your-name> «or» List<Item> «here.»\n\n«The baker buys a lamp.»\n\n`</code>`\n",
    "«Open» \\_index «now»\n\n«Open» _config «now»\n\n_«Open it»_\n",
    "<!-- one comment\n\nand more -->\n\n<pre>\n*one*\n\ntwo\n</pre>\n\n- [ ] «a task»\n",
]
PAGES = [(page, "page.md") for page in MKDOCS + DOCUSAURUS + HUGO_AND_JEKYLL + GITHUB]
PAGES += [(page, "page.mdx") for page in DOCUSAURUS]
PAGES += [("«Some text.»\n\n      «Indented prose» {one\n+ two} «here.»\n", "page.mdx")]
EXTENSIONS = ["extra", "admonition", "toc"]
EXTENSIONS += [f"pymdownx.{name}" for name in ("details", "tabbed", "superfences", "keys", "mark", "caret", "tilde")]
EXTENSIONS += ["pymdownx.arithmatex", "pymdownx.emoji", "pymdownx.blocks.html"]


def source_of(page):
    return re.sub("[«»]", "", page)


def parsed(text, name="page.md"):
    return BY_ENDING[name[name.index(".") :]].parse(text.encode(), name, ("en", "fr"))


def findings_of(text, name="page.md"):
    file = parsed(text, name)
    return sorted((passage.line, finding.code) for passage, found in file.findings.items() for finding in found)


def python_markdown(text):
    markdown = pytest.importorskip("markdown")
    pytest.importorskip("pymdownx")
    return lxml.html.fragment_fromstring(markdown.markdown(text, extensions=EXTENSIONS), create_parent=True)


@pytest.mark.parametrize(("page", "name"), PAGES)
def test_prose_is_translated_and_syntax_stays(page, name, tmp_path):
    wanted = re.sub("«(.*?)»", lambda found: dotted(found[1]), page)
    assert translated(tmp_path, source_of(page), name=name) == wanted
    assert findings_of(source_of(page), name) == []


@pytest.mark.parametrize(
    "saved",
    [lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text.removesuffix("\n")],
    ids=["windows", "no final newline"],
)
def test_the_way_a_page_is_saved_changes_nothing_else(saved, tmp_path):
    for page, name in PAGES:
        clean = translated(tmp_path, source_of(page), name=name)
        assert translated(tmp_path, saved(source_of(page)), name=name) == saved(clean)


def test_spaces_at_the_ends_of_lines_join_no_lines(tmp_path):
    for page, name in PAGES:
        written = translated(tmp_path, source_of(page).replace("\n", " \n"), name=name)
        assert re.sub(" +\n", "\n", written) == translated(tmp_path, source_of(page), name=name)


def test_a_translation_has_the_passages_of_its_source(tmp_path):
    for page, name in PAGES:
        source = source_of(page)
        assert len(parsed(translated(tmp_path, source, name=name), name).passages) == len(parsed(source, name).passages)


def test_a_sentence_reaches_the_model_whole_across_lines_and_syntax(tmp_path):
    seen = []
    page = (
        "!!! note\n\n    Use\n    {{ product }}\n    with <Big>the\n    new</Big> oven :cog: and\n    ++ctrl++ now.\n"
    )
    translated(tmp_path, page, lambda text: seen.append(text) or text)
    assert seen == ["Use X1 with the new oven X2 and X3 now."]


def test_a_label_stays_when_the_words_of_its_link_change(tmp_path):
    page = "See [the oven], [the door]\n[other] and [42][].\n\n[the oven]: a.md\n[other]: b.md\n[42]: c.md\n"
    assert translated(tmp_path, page).startswith("Sḛḛ [thḛ ọvḛn][the oven], [thḛ dọọr] [other] ạnd [42][].\n")


@pytest.mark.parametrize("page", MKDOCS)
def test_python_markdown_sees_the_same_structure_whatever_the_model_writes(page, tmp_path):
    def structure(text):
        root = python_markdown(without_anchors(text))
        elements = [each for each in root.iter() if each.get("class") != "footnote-backref"]
        return sorted((each.tag, each.get("class", ""), each.get("href", "")) for each in elements)

    for script in (backwards, *map(hostile, range(4))):
        # An abbreviation is one only between spaces, and words in a row are one attribute.
        after = translated(
            tmp_path, source_of(page), lambda text, script=script: re.sub(r"X\d", r" \g<0> ", script(text))
        )
        assert structure(after) == structure(source_of(page)), after


def test_a_reader_of_mkdocs_sees_exactly_what_the_model_wrote(tmp_path):
    signs = [*HOSTILE, "$", "5 $", "~", "^", "==", "++a++", ":smile:", "!!!", "???", ":::", "{: .a}", "[TOC]", "\\("]
    signs = [sign for sign in signs if not re.search(r"[XP]\d|[%\x01\U000f0000]|\{[{0]|^\}", sign)]
    rng = random.Random(1)
    for _ in range(150):
        words = " ".join([*rng.choices(signs, k=5), "mot"])
        written = translated(tmp_path, "The lamp is cheap.\n", lambda _, words=words: words)
        (paragraph,) = python_markdown(written)
        assert (paragraph.tag, len(paragraph)) == ("p", 0), written
        assert paragraph.text.replace(" ", "") == words.replace(" ", ""), written


@pytest.mark.parametrize(
    "text", ["Il coûte 5 $ ou 6 $.", "Un * seul, a_b et ~3 km.", "Voir [note] ici.", "R&D = 2 + 2"]
)
def test_a_sign_that_is_no_markup_is_not_escaped(text, tmp_path):
    assert translated(tmp_path, "It costs $5 or $6.\n", lambda _: text) == f"{text}\n"


@pytest.mark.parametrize("text", ["import des données", "export des données", "un {nom", "a <b"])
def test_text_does_not_become_javascript(text, tmp_path):
    written = translated(tmp_path, "Some words\n", lambda _: text, name="page.mdx")
    assert not re.search(r"^import |^export |[{<]", written)
    assert lxml.html.fromstring(written).text_content().strip() == text


@pytest.mark.parametrize(
    ("page", "pattern"),
    [
        ('<Card title="The oven" />', r'<Card title="[^"<>{}]+" />'),
        ("<Card items={[{label: 'The oven'}]} />", r"<Card items=\{\[\{label: '(?:[^'\\]|\\.)+'\}\]\} />"),
        ('{{< figure caption="The oven" >}}', r'\{\{< figure caption="[^"<>{}\\]+" >\}\}'),
        ("{% include a.html title='The oven' %}", r"\{% include a.html title='[^'<>{}\\]+' %\}"),
    ],
)
def test_a_translation_cannot_leave_its_quotes(page, pattern, tmp_path):
    written = translated(tmp_path, page, lambda _: 'l\'un "deux" >}} %} \\ <b fin\\')
    assert "deux" in written and re.fullmatch(pattern, written)


@pytest.mark.parametrize(
    "page",
    [
        "One.\n\n    The door of the oven is open.\n",
        "One.\n\nexport const Box = () => <p>Open the door</p>;\n",
        'One.\n\n```js title="Open the door"\nopen()\n```\n',
        "One.\n\n~~~ { .py linenums='1' title='Example' }\nopen()\n~~~\n",
        "One.\n\n{isOpen && <p>Close the door</p>}\n",
        'One.\n\n<Chat prompt="Write a poem about bread." />\n',
        "One.\n\n{{< unknown >}}\nsome words\n{{< /unknown >}}\n",
        'One.\n\n{{< banner "Do not touch the oven." >}}\n',
        "One.\n\n{{< unknown >}}\nname = 'the door of the oven'\n{{< /unknown >}}\n",
    ],
)
def test_prose_that_is_left_is_reported(page, tmp_path):
    assert findings_of(page) == [(3, "untranslated")]
    assert translated(tmp_path, page).endswith(page.removeprefix("One."))


@pytest.mark.parametrize("title", ["main.py", "src/App.tsx", "App.tsx", "Dockerfile", "npm install"])
def test_a_file_or_a_command_as_the_title_of_code_is_no_finding(title):
    assert findings_of(f'One.\n\n```js title="{title}"\nopen("A door")\n```\n') == []


def test_a_word_opens_a_callout_only_where_the_site_has_that_extension(tmp_path):
    page = "WARNING: The oven is hot.\n"
    assert "WARNING:" not in translated(tmp_path, page, str.lower, "docs/page.md")
    (tmp_path / "mkdocs.yml").write_text("markdown_extensions:\n  - callouts\n")
    assert translated(tmp_path, page, str.lower, "docs/page.md") == "WARNING: the oven is hot.\n"


def test_no_damaged_page_crashes_or_loses_a_letter(tmp_path):
    def letters_of(text):
        return Counter(re.findall("[a-z]", html.unescape(text)))

    rng = random.Random(2)
    for _ in range(300):
        page, name = rng.choice(PAGES)
        text = source_of(page) + source_of(rng.choice(PAGES)[0])
        for _ in range(3):
            place = rng.randrange(len(text))
            text = text[:place] + rng.choice(["", "\n", "    ", *HOSTILE[:35]]) + text[place + rng.randrange(4) :]
        after = undotted(translated(tmp_path, text, name=name))
        assert not letters_of(text) - letters_of(after), text


@pytest.mark.parametrize("opening", ["<Box>\n", "{{% note %}}\n"])
def test_containers_nested_past_the_limit_are_refused(opening):
    with pytest.raises(UserError, match="nested more than 256"):
        parsed(opening * 300 + "</Box>{{% /note %}}")


@needs_shared
@pytest.mark.parametrize("folder", ["material", "mkdocs"])
def test_real_pages_keep_their_structure_and_their_prose_is_reached(folder, tmp_path):
    for path in sorted(SHARED.glob(f"data/documents/public/{folder}/*.md")):
        source = re.sub(r"(?s)\A---\n.*?\n---\n", "", path.read_text())
        before, after = python_markdown(source), python_markdown(without_anchors(translated(tmp_path, source)))
        assert [each.tag for each in after.iter()] == [each.tag for each in before.iter()]
        assert [each.text_content() for each in after.iter("code")] == [e.text_content() for e in before.iter("code")]
        prose = " ".join(after.xpath(".//text()[not(ancestor::code)]"))
        assert not re.search(r"\b(?:the|and|you)\b", prose)
