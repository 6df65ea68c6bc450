---
argument_specs:
  main:
    short_description: Run the cycles of every cell
    options:
      loop_run:
        description: The folder of a run, or a list. By default, those that the role C(plan) made.
        type: raw
