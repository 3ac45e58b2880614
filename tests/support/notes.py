"""The notes that a translation adds to a catalogue."""

import re


def without_notes(text):
    """The file as it would be if no passage had a finding."""
    text = re.sub(r"(?m)^# docnmt: .*\n", "", text)
    text = re.sub(r'\s*<(\w+:)?note (from|category)="docnmt">[^<]*</(\w+:)?note>', "", text)
    return re.sub(r"\s*<(\w+:)?notes></(\w+:)?notes>", "", text)
