"""Log searches to MLflow, which is imported on first use."""

from foldwise.tracking.callback import MLflow

__all__ = ["MLflow"]
