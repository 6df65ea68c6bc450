"""A cell's setup and cycles."""
