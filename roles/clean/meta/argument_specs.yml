---
argument_specs:
  main:
    short_description: Remove the containers and scratch folders that runs have left on a lab host
    options:
      clean_purge:
        description: Whether to remove the lab's images and its cache too.
        type: bool
        default: false
