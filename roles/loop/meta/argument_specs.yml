---
argument_specs:
  main:
    short_description: Run the cycles of every cell
    options:
      loop_run:
        description: The folder of the run. By default, the one that the role C(plan) made.
        type: path
