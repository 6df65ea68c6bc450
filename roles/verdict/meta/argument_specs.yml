---
argument_specs:
  main:
    short_description: Fail unless the reports of a run are written and green
    options:
      verdict_run:
        description: The folder of the run. By default, the one that the role C(plan) made.
        type: path
