"""Solving: a whitened array goes in, and a rotation comes out."""
