"""Inference of column kinds, number and date formats, header rows, roles and row order."""
