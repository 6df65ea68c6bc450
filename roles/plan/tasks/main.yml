---
- name: Check the bug and choose the cells
  crashloop.lab.plan:
    settings: "{{ plan_settings }}"
  register: plan_result
