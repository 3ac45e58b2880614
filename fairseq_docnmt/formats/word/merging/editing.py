"""Inserting, removing and refilling the blocks of the reviewer's document, so that it stays valid."""

from collections import Counter

from fairseq_docnmt.formats.word.merging.version import CannotMerge, Version, Xml, blocks_of, name_of, text_of

_BOOKMARK_ENDS = ("{*}bookmarkStart", "{*}bookmarkEnd")


def insert_after(last: Xml | None, block: Xml, container: Xml, original: Xml) -> None:
    """Put a block after another, or first. It enters a content control only if its original lies in one."""
    neighbour = next(iter(blocks_of(container)), None) if last is None else last
    if neighbour is None:
        raise CannotMerge
    if name_of(original.getparent()) != "sdtContent":
        while neighbour.getparent() is not container:
            neighbour = neighbour.getparent()
    if last is None:
        neighbour.addprevious(block)
    else:
        neighbour.addnext(block)


def remove_block(block: Xml, version: Version) -> None:
    """Remove a block, but not the end of a bookmark whose other end lies elsewhere."""
    if block.find(".//{*}sectPr") is not None:
        raise CannotMerge
    marks = list(block.iter(*_BOOKMARK_ENDS))
    ends = Counter(version.value(mark, "id") for mark in marks)
    for mark in marks:
        if ends[version.value(mark, "id")] == 1:
            block.addprevious(mark)
    block.getparent().remove(block)


def replace_content(paragraph: Xml, new: Xml, version: Version) -> None:
    """Give a paragraph another's content. Its own bookmarks stay, since a table of contents may point to them."""
    if any(control.find("{*}sdtPr/{*}dataBinding") is not None for control in paragraph.iterancestors("{*}sdt")):
        raise CannotMerge  # Word would fill it with the old value again.
    brought = {(mark.tag, version.value(mark, "id")) for mark in new.iter(*_BOOKMARK_ENDS)}
    starts, ends = (
        [mark for mark in paragraph.iter(tag) if (mark.tag, version.value(mark, "id")) not in brought]
        for tag in _BOOKMARK_ENDS
    )
    content = [child for child in new if name_of(child) != "pPr"]
    paragraph[:] = [*paragraph.findall("{*}pPr"), *starts, *content, *ends]


def open_fields(element: Xml, version: Version) -> int:
    """Return how many more fields begin in an element than end in it."""
    kinds = [version.value(each, "fldCharType") for each in element.iter("{*}fldChar")]
    return kinds.count("begin") - kinds.count("end")


def move_field_end(paragraph: Xml, following: Xml) -> None:
    """Move the field's end that closes a paragraph into the empty one that follows it."""
    last = paragraph[-1]
    if name_of(last) == "r" and last.find("{*}fldChar") is not None and not text_of(last) + text_of(following):
        following.append(last)
        paragraph.addnext(following)


def text_boxes_of(paragraph: Xml) -> list[list[Xml]]:
    """Return the content of each of a paragraph's text boxes, with its copy for older programs."""
    boxes: list[list[Xml]] = []
    for run in paragraph.iter("{*}r"):
        if next(run.iterancestors("{*}p")) is not paragraph:
            continue
        for child in run:
            forms = list(child) if name_of(child) == "AlternateContent" else [child]
            contents = [own for form in forms if (own := _own_boxes(form, paragraph))]
            if len(set(map(len, contents))) > 1:
                raise CannotMerge
            boxes += map(list, zip(*contents, strict=True))
    return boxes


def _own_boxes(element: Xml, paragraph: Xml) -> list[Xml]:
    return [box for box in element.iter("{*}txbxContent") if next(box.iterancestors("{*}p")) is paragraph]
