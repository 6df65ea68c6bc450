---
loop_run: "{{ plan_result.run }}"
