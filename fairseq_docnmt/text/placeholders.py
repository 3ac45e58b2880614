"""Patterns for the placeholders that programs and templates fill in."""

PRINTF = (
    r"%(?:\d{1,2}\$|\([\w.-]{1,64}\))?[-+#0']{0,3}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:hh|ll|[hlLqjzt])?"
    r"[diouxXeEfFgGcspr@]"
)
BRACES = r"\{(?:\w[\w.\[\]-]{0,63})?(?:![rsa])?(?::[^{}\s]{0,20}|, ?\w{1,20}(?:, ?\w{1,20})?)?\}"
TEMPLATE = r"\{\{.{0,500}?\}\}\}?|\{%.{0,500}?%\}"
