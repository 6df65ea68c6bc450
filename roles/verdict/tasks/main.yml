---
- name: Give the verdict
  crashloop.lab.verdict:
    run: "{{ verdict_run }}"
