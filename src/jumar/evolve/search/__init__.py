"""Proposes and judges the harnesses of one batch. It gets gold only from `scoring/labels.py`."""
