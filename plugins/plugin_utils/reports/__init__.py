"""Views of the results. None computes anything."""
