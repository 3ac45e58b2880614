"""What site generators add to Markdown. It is found first and masked, so that a CommonMark parser can read the rest."""
