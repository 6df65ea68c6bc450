"""The program that runs all cells of one lab host."""
