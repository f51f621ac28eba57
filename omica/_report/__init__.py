"""The report and the folder of results. All that they say of a result comes from public functions."""

from .report import write_report
from .results import check_results_folder, write_results

__all__ = ["check_results_folder", "write_report", "write_results"]
