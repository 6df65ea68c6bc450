---
verdict_run: "{{ plan_result.run }}"
