"""Print the value for fairseq's --user-dir."""

from argparse import ArgumentParser, Namespace

from fairseq_docnmt.plugin import user_dir


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(args: Namespace) -> None:
    print(user_dir())
