---
- name: Check the lab host
  crashloop.lab.lab_host:
    cache: "{{ lab_host_cache }}"
    download: "{{ lab_host_install }}"
  register: lab_host_result
