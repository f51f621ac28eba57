"""Whitening, solver, consensus and diagnostics: arrays in, dataclasses out."""
