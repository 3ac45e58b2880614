"""Paths joined by colons, as fairseq takes them."""

import os


def split_paths(text: str) -> list[str]:
    """A colon is part of a name where that name exists, as in `runs/12:30`."""
    pieces, paths = text.split(os.pathsep), []
    while pieces:
        joined = [os.pathsep.join(pieces[:count]) for count in range(len(pieces), 0, -1)]
        paths.append(next(filter(os.path.exists, joined), pieces[0]))
        pieces = pieces[paths[-1].count(os.pathsep) + 1 :]
    return paths
