"""The kinds of task. `task.Task` is their protocol, `kinds.py` registers them, and each has a module of its own."""
