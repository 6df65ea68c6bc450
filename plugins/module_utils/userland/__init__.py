"""Where a cell runs, a container or the host: its shells and its files."""
