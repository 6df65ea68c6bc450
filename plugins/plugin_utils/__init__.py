"""What runs on the controller."""
