---
- name: Run the cycles
  crashloop.lab.loop:
    run: "{{ loop_run }}"
