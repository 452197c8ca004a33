"""Seeded random problems of four kinds, sent down every back end and judged by code that ifthen does not share.

`test_stress.py` runs a few of each. `make stress` runs the large sample of docs/limits.md.
"""
