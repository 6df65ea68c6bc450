"""`crashloop triage` and `new`: from a report to its findings, and on to a bug file."""
