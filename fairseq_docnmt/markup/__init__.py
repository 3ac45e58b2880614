"""What lies in a text beside its words: protected spans, tags and the terms of a glossary. No torch."""
