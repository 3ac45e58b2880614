"""Random ICU messages, and what a program shows for them, as an independent parser reads them."""

import random

from babel import Locale
from pyicumessageformat import Parser

_WORDS = ["green", "lamp", "baker", "river", "today", "house", "isn''t", "'{'bulb'}'", "{name}", "{price, number, ::currency/EUR}"]  # fmt: skip


def random_message(seed):
    """Plurals and selections, nested or side by side, in one sentence or several."""
    rng = random.Random(seed)

    def text(depth, count=""):
        parts = [*rng.sample(_WORDS, rng.randint(1, 2)), count]
        parts += [choice(depth + 1) for _ in range(rng.choice([1, 2] if depth == 0 else [0, 0, 0, 1]) * (depth < 2))]
        rng.shuffle(parts)
        return " ".join(filter(None, parts))

    def choice(depth):
        name = rng.choice("ab") + str(depth)
        if rng.random() < 0.4:
            return f"{{g{name}, select, female {{{text(depth)}}} other {{{text(depth)}}}}}"
        offset, exact = rng.choice(["", "", "offset:1 "]), rng.choice(["", f"=0 {{{text(2)}}} "])
        return f"{{n{name}, plural, {offset}{exact}one {{{text(2, '#')}}} other {{{text(depth, '#')}}}}}"

    return rng.choice(["", "Hello there. "]) + f"The {text(0)}" + rng.choice(["", ".", ". Open the door?"])


def parsed(message):
    return Parser({"require_other": True}).parse(message)


def arguments(nodes):
    """The name of each argument, at any depth."""
    found = set()
    for node in nodes:
        if isinstance(node, dict) and not node.get("hash"):
            found |= {node["name"]}.union(*map(arguments, node.get("options", {}).values()))
    return found


def shown(message, values, language="en"):
    """The text for these values. An argument that has none shows its name."""

    def filled(nodes, count):
        return "".join(node if isinstance(node, str) else argument(node, count) for node in nodes)

    def argument(node, count):
        value, options = values.get(node["name"], f"<{node['name']}>"), node.get("options")
        if options is None:
            return str(count if node.get("hash") else value)
        if node["type"] == "select":
            return filled(options.get(value, options["other"]), count)
        locale, count = Locale(language), value - node.get("offset", 0)
        category = (locale.plural_form if node["type"] == "plural" else locale.ordinal_form)(count)
        return filled(options.get(f"={value}", options.get(category, options["other"])), count)

    return filled(parsed(message), None)
