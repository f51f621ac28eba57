"""From the standardised matrix to components and their verdicts.

A *component* has a *source*, its activity in each observation, and a *signature*, its weight for each gene.
A *program* is a component that several fits agree on. A *tail* is the up genes or the down genes of a
signature, and a *pattern* is whichever of the two a program is recognised by. *Scores* are the principal
components, at unit variance. The *evidence* is the sample of observations that choices and verdicts rest on.

Read `steps.py` first. It calls the rest in this order:

1. `space.py` takes out batches, with `alignment.py`.
2. `evidence.py` draws the sample. `survey.py` whitens it (`whitening.py`, `eigen.py`), and tests its
   principal components against the noise (`noise.py`, `lookalikes.py`).
3. `pooled.py` fits many numbers of components (`ladder.py`) and keeps what persists (`pool.py`). `fixed.py`
   fits one number (`rotation.py`). In single cells, both work on tails (`tails.py`). They end in a `Search`
   (`search.py`) with its `Components` (`components.py`).
4. `verdicts.py` judges each component, from `strength.py`, `outliers.py` and `replication.py`.

`scan.py` shows the ladder to users.
"""
