"""A file for each command, with its `run`. Each imports its own needs, so that none waits for another's."""
