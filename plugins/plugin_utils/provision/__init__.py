"""Images and compiled programs, cached by content."""
