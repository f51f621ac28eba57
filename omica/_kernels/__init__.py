"""Numba kernels. Each is serial and releases the GIL; `omica._workers` spreads them over threads."""
