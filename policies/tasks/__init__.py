"""Lists and routes: each with its candidates, its oracle, its reading of feedback and its reward."""

from typing import Any

from .lists import Lists
from .routes import Routes
from .task import Inline, Task

__all__ = ["TASKS", "Inline", "Task"]

TASKS: dict[str, Task[Any]] = {task.kind: task for task in (Lists(), Routes())}
