"""From the user's matrix to what is fitted.

Read it in this order:

- `base.py` says what an `Assay` is, and `kinds/` has a file for each.
- `modality.py` prepares one matrix: it takes a `look.py`, `detect.py` selects the assay, and the assay
  transforms the values and chooses `features.py`.
- `data.py` puts the modalities side by side, gives them their `weights.py`, and has `complete.py` fill any
  `gaps.py`.
- `units.py` brings new data into the units of a fit.
"""
