---
argument_specs:
  main:
    short_description: Fail unless the reports of a run are written and green
    options:
      verdict_run:
        description: The folder of a run, or a list. By default, those that the role C(plan) made.
        type: raw
