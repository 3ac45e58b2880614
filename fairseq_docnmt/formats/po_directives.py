"""The syntax that each of gettext's format flags gives a message: its directives, and how it writes their signs as text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fairseq_docnmt.text.passage import Mark, PassageBuilder, Role

_NEVER = "(?!)"
_FILE_ESCAPE = r"\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)"
_FORMAT_FLAG = re.compile(r"(?<![\w-])(?:possible-)?([\w+-]+)-format\b")
_SIZE = r"(?:\d+|\*(?:\d+\$)?)"
_WIDTH_AND_LENGTH = rf"{_SIZE}?(?:\.{_SIZE}?)?(?:(?:hh|ll|wf?\d+|[hlLqjzZt])(?=[diouxXbneEfFgGaAcs]))?"
# A space is a flag too, but only before a true conversion: `100% true` is a slip, and no directive.
_PRINTF_END = (
    rf"(?:[-+#0'I]*{_WIDTH_AND_LENGTH}(?:[a-zA-Z@]|<PRI\w+>)|[-+#0' ]*{_WIDTH_AND_LENGTH}[diouxXeEfFgGaAcsprnm])"
)
_LISP_START = r"~(?:[-+\d,vV#]|'.)*[:@]*"


class _Syntax(NamedTuple):
    named: str = _NEVER
    """A pattern for the directives that name or number their argument, and so may move."""
    ordered: str = _NEVER
    doubled: str = ""
    """The signs that text must write twice."""
    unsafe: str = _NEVER
    """Where a syntax cannot escape a sign, the places at which it would start a directive. A space follows it there."""
    fixed: str = _NEVER
    """Directives that enclose text, such as a condition, and so never move."""


def _printf(named: str = _NEVER, ordered: str = _NEVER) -> _Syntax:
    return _Syntax(rf"{named}|%\d+\${_PRINTF_END}", rf"{ordered}|%{_PRINTF_END}", "%")


_BRACES = _Syntax(r"\{\{[\w.-]*\}\}|\{\{|\}\}|\{[^{}:!](?:[^{}]|\{[^{}]*\})*\}", r"\{(?:[^{}]|\{[^{}]*\})*\}", "{}")
_LISP = _Syntax(
    ordered=rf"{_LISP_START}(?:/[^/]*/|{_FILE_ESCAPE}|[^\\])", doubled="~", fixed=rf"{_LISP_START}[][;{{}}<>()^%&]"
)
_GCC = _Syntax(
    named=r"%\d+\$[q+#]*(?:ll|[lwzt])?(?:\.\*\d+\$)?[a-zA-Z]|%'|%<[^%]*%>",
    ordered=r"%<(?:[^%]|%[^<>])*%>|%[q+#]*(?:(?:ll|[lwzt])(?=[diuox]))?(?:\.(?:\*|\d+))?[a-zA-Z@<>{}]",
    doubled="%",
)
_ONE_DIGIT = _Syntax(r"%[1-9]", doubled="%")
_SYNTAXES = {
    **dict.fromkeys(("c", "objc", "awk", "elisp", "javascript", "librep", "lua", "modula2", "tcl"), _printf()),
    **dict.fromkeys(("ocaml", "sh-printf"), _printf(ordered="%[!,]")),
    **dict.fromkeys(("python-brace", "csharp", "c++", "rust"), _BRACES),
    **dict.fromkeys(("lisp", "scheme"), _LISP),
    **dict.fromkeys(("gcc-internal", "gfc-internal"), _GCC),
    **dict.fromkeys(("smalltalk", "ycp"), _ONE_DIGIT),
    "boost": _printf(r"%\d+%|%\|\d+\$[^|]*\|", r"%\|[^|]*\|"),
    "d": _printf()._replace(fixed="%-?[(|)]"),
    "go": _printf(r"%[-+# 0]*[\d.]*\[\d+\][\d.*\[\]]*[a-zA-Z]"),
    "java": _Syntax(r"\{\d+(?:,(?!\s*choice)[^{}]*)?\}|(?<![\w'])'(?!')[^'{}]*[{}][^']*'", doubled="'"),
    "java-printf": _Syntax(r"%\d+\$[-#+ 0,(]*[\d.]*[tT]?[a-zA-Z]", r"%[-#+ 0,(<]*[\d.]*[tT]?[a-zA-Z]", "%", fixed="%n"),
    **dict.fromkeys(("kde", "kde-kuit"), _Syntax(r"%[1-9]\d*", unsafe=r"%(?=[1-9])")),
    "object-pascal": _Syntax(ordered=r"%(?:\d*:|\*:)?-?(?:\d+|\*)?(?:\.(?:\d+|\*))?[a-zA-Z]", doubled="%"),
    "perl": _printf(ordered=rf"%[-+ #0]*\*?v{_PRINTF_END}"),
    "perl-brace": _Syntax(r"\{[A-Za-z_]\w*\}", unsafe=r"\{(?=[A-Za-z_]\w*\})"),
    "php": _printf(r"%\d+\$-?'.[\d.-]*[a-zA-Z]", r"%-?'.[\d.-]*[bcdeEfFgGosuxX]"),
    "python": _printf(rf"%\((?:[^()]|\([^()]*\))*\){_PRINTF_END}"),
    "qt": _Syntax(r"%L?\d\d?", unsafe=r"%(?=L?\d)"),
    "qt-plural": _Syntax(r"%L?n", unsafe=r"%(?=L?n)"),
    "ruby": _printf(rf"%[-+#0 \d.]*(?:<\w+>{_PRINTF_END}|\{{\w+\}})"),
    "sh": _Syntax(r"\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\}"),
}


class Directives:
    """The syntax of a message with these flags. It may have several formats at once, or none."""

    def __init__(self, flags: str) -> None:
        self._formats = [name for name in _FORMAT_FLAG.findall(flags) if name in _SYNTAXES]
        self.name = "markdown" if "markdown-text" in flags else next(iter(self._formats), "")
        syntaxes = [_Syntax(), *(_SYNTAXES[name] for name in self._formats)]
        self._doubled = {sign for syntax in syntaxes for sign in syntax.doubled}
        # A brace stays a mark even as text, since few models can read one.
        literal = "|".join([_NEVER, *(re.escape(sign * 2) for sign in sorted(self._doubled - set("{}")))])
        named, ordered, unsafe, fixed = (
            "|".join(getattr(syntax, kind) for syntax in syntaxes) for kind in ("named", "ordered", "unsafe", "fixed")
        )
        self._unsafe = re.compile(unsafe)
        self._pattern = re.compile(
            rf"(?P<escape>{_FILE_ESCAPE})|(?P<literal>{literal})|(?P<fixed>{fixed})|(?P<named>{named})|(?P<ordered>{ordered})"
        )

    @property
    def has_format(self) -> bool:
        return bool(self._formats)

    def arguments(self, written: str) -> Iterator[re.Match[str]]:
        """Yield the directives that a program replaces."""
        return (found for found in self._pattern.finditer(written) if found.lastgroup in ("named", "ordered"))

    def gather(self, written: str, builder: PassageBuilder) -> None:
        """Add a string as the file has it, with marks for its directives and escapes."""
        done = 0
        for found in self._pattern.finditer(written):
            builder.add_text(written[done : found.start()])
            done = found.end()
            if found["literal"] or found[0] in ('\\"', "\\\\"):
                builder.add_text(found[0][1], found[0])
            elif found["escape"] or found["fixed"]:
                builder.add(Role.SPACE if found[0] == "\\n" else Role.BREAK, found[0])
            else:
                builder.add_mark(Mark(Role.WORD, (found[0],), found[0], is_ordered=bool(found["ordered"])))
        builder.add_text(written[done:])

    def escaped(self, text: str, source: str) -> str:
        """Return the text of a translation, written so that none of it is a directive."""
        for sign in self._doubled:
            text = text.replace(sign, sign * 2)
        if "java" in self._formats and "{" not in source:  # Otherwise they are those of a memory's `choice`.
            text = re.sub("[{}]+", r"'\g<0>'", text)
        if "sh" in self._formats and "$" not in source:  # It has no escape, and msgfmt refuses even a lone one.
            text = text.replace("$", "＄")
        if "kde-kuit" in self._formats:
            text = text.replace("<", "&lt;").replace("]]>", "]]&gt;")
        return self._unsafe.sub(r"\g<0> ", text)

    def as_shown(self, text: str) -> str:
        """Undo the doubling of signs, which writing a translation does again."""
        for sign in self._doubled - set("{}"):
            text = text.replace(sign * 2, sign)
        return re.sub(r"([{}])\1|(\{[^{}]*\})", r"\1\2", text) if "{" in self._doubled else text
