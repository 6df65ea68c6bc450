---
argument_specs:
  main:
    short_description: Make the images and compile the programs of a run
    options:
      provision_run:
        description: The folder of a run, or a list. By default, those that the role C(plan) made.
        type: raw
      provision_lab_host:
        description: The facts of the lab host. By default, those that the role C(lab_host) found.
        type: dict
