"""The frame of each self-contained HTML page that a command writes."""

from html import escape

from fairseq_docnmt.text.lines import printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 72rem; margin: 0 auto; padding: 1rem 1.25rem 4rem }
h1 { overflow-wrap: anywhere } h2 { margin: 2.2rem 0 .2rem; font-size: 1.25rem } p { margin: 0 0 .8rem; color: #555; overflow-wrap: anywhere }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .8rem; border-bottom: 1px solid #ddd } th { border-color: #777 }
"""


class HtmlPage:
    """A title and sections. A subclass adds its `style` and its blocks, and escapes every piece of text in them."""

    style = ""

    def __init__(self, title: str) -> None:
        self.title = escape(printable(title))
        self._body = [f"<h1>{self.title}</h1>"]

    def section(self, heading: str, note: str) -> None:
        self._body.append(f"<h2>{escape(heading)}</h2><p>{escape(note)}</p>")

    def render(self) -> str:
        head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1"><title>{self.title}</title>'
        opening = ['<!doctype html><html lang="en">', f"<head>{head}<style>{_STYLE}{self.style}</style></head><body>"]
        return "\n".join([*opening, *self._body, "</body></html>\n"])
