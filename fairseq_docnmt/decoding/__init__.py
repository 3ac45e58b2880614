"""Using trained models from Python."""

from fairseq_docnmt import compat
from fairseq_docnmt.tasks import registration  # noqa: F401

compat.install()
