"""Positions in tissue: sections, neighbours, and what neighbours share."""
