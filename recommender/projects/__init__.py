"""The workflow. `project.Project` is its front, and each other module carries out one of its steps."""
