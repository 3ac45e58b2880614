"""How commands print their results."""

import dataclasses
import json
from argparse import ArgumentParser
from typing import Any


def add_json_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def print_json(result: Any) -> None:
    text = json.dumps(result, indent=2, ensure_ascii=False, default=_plain)
    print(text.encode(errors="backslashreplace").decode())  # The bytes of a path that is not UTF-8 become escapes.


def _plain(value: Any) -> Any:
    return dataclasses.asdict(value) if dataclasses.is_dataclass(value) and not isinstance(value, type) else str(value)
