---
verdict_run: "{{ plan_result.runs }}"
