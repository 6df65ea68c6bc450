"""What runs on a lab host: the standard library only, Python 3.9 or later."""
