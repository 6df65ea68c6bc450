---
argument_specs:
  main:
    short_description: Make the images and compile the programs of a run
    options:
      provision_run:
        description: The folder of the run. By default, the one that the role C(plan) made.
        type: path
      provision_lab_host:
        description: The facts of the lab host. By default, those that the role C(lab_host) found.
        type: dict
