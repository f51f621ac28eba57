"""From the user's matrix to what is fitted.

1. `base.py` says what an `Assay` is, and `kinds/` has a file for each.
2. `inputs.py` finds the matrix of each modality, and `modality.py` prepares it. It looks at a few rows
   (`look.py`) to select the assay (`detect.py`). The assay plans the transform (`preparation.py`), and
   chooses the features (`features.py`) unless the user has (`marked.py`).
3. `data.py` puts the modalities side by side, weights the features (`weights.py`), and fills missing values
   (`complete.py`, `gaps.py`).
4. `units.py` brings new data into the units of a fit.
"""
