"""Ask and tell: budgets, revisits, racing and persistence."""

from foldwise.tuner.engine import Engine
from foldwise.tuner.options import Options
from foldwise.tuner.task import Task
from foldwise.tuner.tuner import Tuner

__all__ = ["Engine", "Options", "Task", "Tuner"]
