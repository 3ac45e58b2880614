"""Patterns for the placeholders that programs and templates fill in."""

import re

PRINTF = (
    r"%(?:\d{1,2}\$|\([\w.-]{1,64}\))?[-+#0']{0,3}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:hh|ll|[hlLqjzt])?"
    r"[diouxXeEfFgGcspr@]"
)
BRACES = r"\{(?:\w[\w.\[\]-]{0,63})?(?:![rsa])?(?::[^{}\s]{0,20}|, ?\w{1,20}(?:, ?\w{1,20})?)?\}"
TEMPLATE = r"\{\{.{0,500}?\}\}\}?|\{%.{0,500}?%\}"
COUNT = re.compile(
    r"%(?:\d+\$|\([\w.-]+\))?[-+#0' I]*[\d.*]*(?:hh|ll|[hlLqjzt])?[diuf]|%<PRI[diu]\w+>|%L?n"
    r"|[%$:{(< ]+(?:n|(?:\w+_)?count|\w*Count|COUNT|num\w*|total|min|max)(?: ?[}%]+|[)>]s)?|\{\w+, ?number(?:, ?integer)?\}"
)
"""The placeholders whose type or name says that they stand for a number."""
