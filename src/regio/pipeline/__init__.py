"""One call: its arguments are checked, its automatic settings resolved, and its job run."""
