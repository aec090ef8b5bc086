"""The commands, grouped by subject. Each imports what is heavy only when it runs, so that `--help` is quick."""
