"""From the standardised matrix to components and their verdicts. Start with `steps.py`."""
