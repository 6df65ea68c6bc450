---
loop_run: "{{ plan_result.runs }}"
