"""What each feature of `evidence.py` adds to a group's log-odds, and what a run without partners costs.

`python benchmarks/alignment.py fit` prints these, fitted with LaBSE. Fit them again after any change to a feature.
"""

GAP_COST = 2.40
WEIGHTS = {
    "group": -1.33,
    "further sentences": -0.85,
    "several on both sides": -1.31,
    "cosine": 2.83,
    "squared cosine": 4.0,
    "links": -0.06,
    "root links": 1.99,
    "words": -1.02,
    "log words": -0.19,
    "coverage": -2.56,
    "least coverage": 1.34,
    "share of own links": -1.11,
    "links across the end": -0.42,
    "length mismatch": -2.65,
    "length mismatch by size": -1.79,
    "same ending": 0.65,
    "joins inside a sentence": 1.21,
    "joins after a false stop": 2.82,
    "joins after a heading": -2.07,
    "one side goes on": -0.63,
    "scraps": -0.71,
}
