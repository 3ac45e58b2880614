"""The families of public models, one module each."""

from fairseq_docnmt.exchange.families.family import Family
from fairseq_docnmt.exchange.families.m2m_100 import M2M100
from fairseq_docnmt.exchange.families.marian import Marian
from fairseq_docnmt.exchange.families.mbart import MBart
from fairseq_docnmt.exchange.families.t5 import T5

FAMILIES: dict[str, type[Family]] = {family.model_type: family for family in (Marian, M2M100, MBart, T5)}
