"""A model's history as a page: written to a file by `run` and `demo`, served live by the worker."""

from driftnest.worker.report.file import Input, write_report

__all__ = ["Input", "write_report"]
