"""Log searches to MLflow, which is imported on first use."""

from foldwise.callbacks.mlflow.callback import MLflow
