"""Word documents made from a little XML, and read back with lxml."""

import io
import zipfile
from xml.sax.saxutils import escape

from lxml import etree

from fairseq_docnmt.formats.word.document import WordDocument
from support.scripted import ScriptedDecoder

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_OPEN_XML = "http://schemas.openxmlformats.org"
_RELATIONS = f"{_OPEN_XML}/officeDocument/2006/relationships"
_NAMESPACES = (
    f'xmlns:w="{W[1:-1]}" xmlns:r="{_RELATIONS}" xmlns:m="{_OPEN_XML}/officeDocument/2006/math" '
    f'xmlns:mc="{_OPEN_XML}/markup-compatibility/2006" xmlns:wp="{_OPEN_XML}/drawingml/2006/wordprocessingDrawing" '
    f'xmlns:a="{_OPEN_XML}/drawingml/2006/main" xmlns:pic="{_OPEN_XML}/drawingml/2006/picture" '
    'xmlns:v="urn:schemas-microsoft-com:vml" '
    'xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"'
)
_ROOTS = {"header": "hdr", "footer": "ftr"}
PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c4890000000d49444154789c63f8cfc0f01f00050001ff"
    "89993d1d0000000049454e44ae426082"
)
BOLD, ITALIC, RAISED = "<w:b/>", "<w:i/>", '<w:vertAlign w:val="superscript"/>'
TAB, LINE_BREAK = "<w:r><w:tab/></w:r>", "<w:r><w:br/></w:r>"
WITH_HEADER = '<w:sectPr><w:headerReference w:type="default" r:id="header"/></w:sectPr>'


def run(text, properties=""):
    properties = properties and f"<w:rPr>{properties}</w:rPr>"
    return f'<w:r w:rsidR="00A1">{properties}<w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def paragraph(*content, style=""):
    """Each piece is XML, or text for a plain run."""
    properties = style and f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>'
    return f"<w:p>{properties}{''.join(piece if piece.startswith('<w:') or piece.startswith('<m:') else run(piece) for piece in content)}</w:p>"


def table(*rows):
    def row(cells):
        return "".join(
            f'<w:tc><w:tcPr><w:tcW w:w="3000" w:type="dxa"/></w:tcPr>{paragraph(cell)}</w:tc>' for cell in cells
        )

    grid = '<w:gridCol w:w="3000"/>' * len(rows[0])
    return f"<w:tbl><w:tblPr/><w:tblGrid>{grid}</w:tblGrid>{''.join(f'<w:tr>{row(cells)}</w:tr>' for cells in rows)}</w:tbl>"


def link(text, target="link"):
    return (
        f'<w:hyperlink r:id="{target}">'
        + run(text, '<w:color w:val="0000FF"/><w:u w:val="single"/>')
        + "</w:hyperlink>"
    )


def field_character(kind):
    return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'


def field_start(instruction):
    code = f'<w:r><w:instrText xml:space="preserve"> {instruction} </w:instrText></w:r>'
    return field_character("begin") + code + field_character("separate")


def field(instruction, result):
    return field_start(instruction) + run(result) + field_character("end")


def bookmark(number, name, content):
    return f'<w:bookmarkStart w:id="{number}" w:name="{name}"/>{content}<w:bookmarkEnd w:id="{number}"/>'


def note_reference(number):
    return f'<w:r><w:rPr>{RAISED}</w:rPr><w:footnoteReference w:id="{number}"/></w:r>'


def footnotes(*texts):
    separator = '<w:footnote w:type="separator" w:id="0"><w:p><w:r><w:separator/></w:r></w:p></w:footnote>'
    notes = [paragraph("<w:r><w:footnoteRef/></w:r>", f" {text}") for text in texts]
    return separator + "".join(f'<w:footnote w:id="{n}">{note}</w:footnote>' for n, note in enumerate(notes, 1))


def picture(description):
    size = 'cx="180000" cy="180000"'
    return (
        f'<w:r><w:drawing><wp:inline><wp:extent {size}/><wp:docPr id="1" name="Picture one" descr="{description}"/>'
        f'<a:graphic><a:graphicData uri="{_OPEN_XML}/drawingml/2006/picture"><pic:pic><pic:nvPicPr>'
        '<pic:cNvPr id="0" name="" descr="C:\\My photos\\red one.png"/><pic:cNvPicPr/></pic:nvPicPr><pic:blipFill>'
        f'<a:blip r:embed="image"/><a:stretch><a:fillRect/></a:stretch></pic:blipFill><pic:spPr><a:xfrm><a:ext {size}/>'
        '</a:xfrm><a:prstGeom prst="rect"/></pic:spPr></pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>'
    )


def text_box(text):
    content = f"<w:txbxContent>{paragraph(text)}</w:txbxContent>"
    return (
        '<w:r><mc:AlternateContent><mc:Choice Requires="wps"><w:drawing><wp:inline><wp:extent cx="2400000" cy="500000"/>'
        '<wp:docPr id="2" name="Box"/><a:graphic>'
        '<a:graphicData uri="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"><wps:wsp>'
        '<wps:cNvSpPr txBox="1"/><wps:spPr><a:xfrm><a:ext cx="2400000" cy="500000"/></a:xfrm><a:prstGeom prst="rect"/>'
        f"</wps:spPr><wps:txbx>{content}</wps:txbx><wps:bodyPr/></wps:wsp></a:graphicData></a:graphic></wp:inline>"
        f"</w:drawing></mc:Choice><mc:Fallback><w:pict><v:shape><v:textbox>{content}</v:textbox></v:shape></w:pict>"
        "</mc:Fallback></mc:AlternateContent></w:r>"
    )


def style(identifier, name, properties="", kind="paragraph"):
    return f'<w:style w:type="{kind}" w:styleId="{identifier}"><w:name w:val="{name}"/><w:rPr>{properties}</w:rPr></w:style>'


def docx(body, address="https://example.org/a", image=PIXEL, **others):
    """`others` are the contents of further parts by their kinds, such as `header`. A part's kind is also its id."""

    def xml(root, content):
        return (
            f'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\r\n<w:{root} {_NAMESPACES}>{content}</w:{root}>'
        )

    def relationships(*rows):
        listed = "".join(
            f'<Relationship Id="{own}" Type="{_RELATIONS}/{kind}" {target}/>' for own, kind, target in rows
        )
        return f'<Relationships xmlns="{_OPEN_XML}/package/2006/relationships">{listed}</Relationships>'

    office = "application/vnd.openxmlformats-officedocument.wordprocessingml"
    types = {"document": "document.main", **{kind: kind for kind in others}}
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{_OPEN_XML}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="png" ContentType="image/png"/>'
        + "".join(
            f'<Override PartName="/word/{name}.xml" ContentType="{office}.{kind}+xml"/>' for name, kind in types.items()
        )
        + "</Types>",
        "_rels/.rels": relationships(("main", "officeDocument", 'Target="word/document.xml"')),
        "word/document.xml": xml("document", f"<w:body>{body}</w:body>"),
        "word/_rels/document.xml.rels": relationships(
            ("link", "hyperlink", f'Target="{address}" TargetMode="External"'),
            ("image", "image", 'Target="media/image1.png"'),
            *((kind, kind, f'Target="{kind}.xml"') for kind in others),
        ),
        "word/media/image1.png": image,
        **{f"word/{kind}.xml": xml(_ROOTS.get(kind, kind), content) for kind, content in others.items()},
    }
    return packed(parts)


def packed(parts):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, part in parts.items():
            archive.writestr(zipfile.ZipInfo(name, (2020, 1, 2, 3, 4, 6)), part, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def unpacked(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def tree(content, part="document"):
    return etree.fromstring(unpacked(content)[f"word/{part}.xml"])


def text_of(element):
    return "".join(text.text or "" for text in element.iter(f"{W}t"))


def lines_of(content, part="document"):
    """The text of each paragraph that has any, without that of its text boxes."""
    paragraphs = dict.fromkeys(tree(content, part).iter(f"{W}p"), "")
    for each in paragraphs:
        own = [text for text in each.iter(f"{W}t") if next(text.iterancestors(f"{W}p")) is each]
        paragraphs[each] = "".join(text.text or "" for text in own)
    return [text for text in paragraphs.values() if text]


def styled(content, name):
    """The text of each run of the body that has this property."""
    return [
        text_of(each)
        for each in tree(content).iter(f"{W}r")
        if each.find(f"{W}rPr/{W}{name}") is not None and text_of(each)
    ]


def translated(content, script, languages=("en", "fr")):
    """A document's translation, and the messages of its findings."""
    document = WordDocument(content, "a.docx", languages)
    chunks = ScriptedDecoder(script).stream(True).translate_chunks(document.passages)
    written, passages = document.render([each.passage for chunk in chunks for each in chunk])
    return written, [finding.message for passage in passages for finding in passage.findings]


def report():
    """A document with one of each thing."""
    entry = run("1") + TAB + run("Getting started") + TAB + field("PAGEREF _Toc1 \\h", "1")
    commented = '<w:commentRangeStart w:id="7"/>' + run("the old lamp") + '<w:commentRangeEnd w:id="7"/>'
    change = 'w:author="Ann" w:date="2020-01-01T00:00:00Z"'
    body = [
        paragraph(field_start('TOC \\o "1-3" \\h'), f'<w:hyperlink w:anchor="_Toc1">{entry}</w:hyperlink>'),
        paragraph(field_character("end")),
        paragraph(bookmark(1, "_Toc1", run("Getting started")), style="Heading1"),
        paragraph(
            "Please re",
            '<w:proofErr w:type="spellStart"/>',
            "ad the ",
            run("red ", BOLD),
            run("book", BOLD),
            " be",
            bookmark(2, "_GoBack", ""),
            "fore you open the ",
            link("user guide"),
            ".",
            note_reference(1),
            " It is ",
            run("very short", ITALIC),
            ".",
        ),
        paragraph(
            "See ",
            field('HYPERLINK "https://example.org/b"', "our new website"),
            " or page ",
            field("PAGEREF _Toc1", "1"),
            " for more.",
        ),
        paragraph(
            "We sold ", commented, '<w:r><w:commentReference w:id="7"/></w:r>', " on the 4", run("th", RAISED), " day."
        ),
        paragraph(
            "The baker buys ",
            f'<w:del w:id="8" {change}><w:r><w:delText>two</w:delText></w:r></w:del>',
            f'<w:ins w:id="9" {change}>{run("three")}</w:ins>',
            " green apples.",
        ),
        paragraph(
            "Name:",
            TAB,
            "____________",
            LINE_BREAK,
            "The area is ",
            "<m:oMath><m:r><m:t>e=mc</m:t></m:r></m:oMath>",
            " in every room.",
        ),
        paragraph(
            "Press the button ",
            picture("A red square"),
            " and then type ",
            run("open the door", '<w:rFonts w:ascii="Consolas"/>'),
            " to go on.",
        ),
        table(["Product", "Price"], ["Wooden table", "12"]),
        paragraph(text_box("Do not open this box.")),
        f'<w:sdt><w:sdtPr><w:dataBinding w:xpath="/a:title[1]" w:storeItemID="a"/></w:sdtPr><w:sdtContent>{paragraph("The yearly report")}</w:sdtContent></w:sdt>',
        '<w:sectPr><w:headerReference w:type="default" r:id="header"/><w:footerReference w:type="default" r:id="footer"/></w:sectPr>',
    ]
    return docx(
        "".join(body),
        styles=style("Heading1", "heading 1", BOLD + '<w:sz w:val="32"/>'),
        header=paragraph("For internal use only"),
        footer=paragraph(
            "Page ", field("PAGE", "1"), " of ", f'<w:fldSimple w:instr="NUMPAGES">{run("1")}</w:fldSimple>'
        ),
        footnotes=footnotes("The guide is free."),
        comments=f'<w:comment w:id="7" w:author="Ann">{paragraph("Which one?")}</w:comment>',
    )
