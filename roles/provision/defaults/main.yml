---
provision_run: "{{ plan_result.run }}"
provision_lab_host: "{{ lab_host_result | default({}) }}"
