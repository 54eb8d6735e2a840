"""The one reader of users' case and task files: JSON Lines, JSON, YAML, CSV, Excel and plain lines.

`reader` reads any such file, and a `RecordKind` says what its records mean. `tasks` has the kind for tasks.
"""
