"""`Translator`: raw text in, raw translations out."""

from fairseq_docnmt.process import keeping_process_settings

with keeping_process_settings():  # For programs that import `decoding.translator` by its path.
    import fairseq_docnmt.decoding.translator  # noqa: F401
