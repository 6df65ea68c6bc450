"""From a bug and the variables to a list of cells."""
