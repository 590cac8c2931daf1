"""Running a task with a deadline, in a process that may die."""
