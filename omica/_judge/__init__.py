"""Judging: evidence, verdicts and the choices that rest on them. It never changes a fit."""
