"""The fitted model, and all that is done with it.

- `model.py` holds `Programs`, and `genes.py` its table of genes.
- `build.py` makes it from data. It, `project.py` and `remove.py` all get sources from `scoring.py`.
- `gene_scores.py`, `modules.py`, `enrichment.py`, `matching.py` and `meta.py` read its signatures.
"""
