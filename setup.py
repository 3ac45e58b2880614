from setuptools import setup

setup()  # Everything is declared in pyproject.toml.
