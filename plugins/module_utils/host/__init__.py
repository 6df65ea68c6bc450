"""The lab host itself: its packages, Podman and images."""
