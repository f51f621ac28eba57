"""From the standardised matrix to components and their verdicts. `steps.py` calls the rest in this order:

- `space.py` takes out batches, by `alignment.py`.
- `evidence.py` draws the observations that choices rest on, and `survey.py` looks at their `whitening.py`.
- `search.py` climbs a `ladder.py` and takes its `pool.py`, or fits a fixed number. In single cells, the
  programs are `tails.py`. Either way the result is `components.py`.
- `verdicts.py` judges each by `noise.py`, by its persistence, and by `replication.py`.
"""
