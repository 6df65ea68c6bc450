"""What the callback does in a terminal: progress, quiet, and an orderly end."""
