---
lab_host_install: "{{ plan_result.install }}"
lab_host_cache: "{{ plan_result.cache }}"
