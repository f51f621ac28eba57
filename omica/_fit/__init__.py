"""From the standardised matrix to components and their verdicts.

A *component* has a *source*, its activity in each observation, and a *signature*, its weight for each gene.
A *program* is a component that several runs agree on, and a *pattern* is what it is recognised by. *Scores*
are the principal components, at unit variance.

Read `decompose` in `steps.py` first. Its steps are in these files:

1. `subsample.py` draws the observations that choices and verdicts rest on.
2. `pilot.py` whitens them (`whitening.py`, `eigen.py`), and tests the principal components against the noise
   (`noise.py`, `design_effect.py`).
3. `runs.py` makes the runs, and `pool.py` merges their `patterns.py` into `programs.py`.
4. `sides.py` keeps those that stand out in some genes, and rotates the rest across the observations.
5. `measures.py` gathers `strength.py`, `carriers.py`, `technical.py`, `cell_sampling.py`,
   `replication.py` and `confidence.py`, and `verdicts.py` judges by them.
6. `components.py` gives the programs their signatures, on all observations.

Before that, `space.py` may take out batches, with `alignment.py` and `known_batches.py`.
Afterwards,
`outliers.py` checks bulk samples. `scan.py` shows the ladder to users, and `textbook.py` is the plain method.
"""
