---
- name: Remove the reports of an earlier test
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove the folder
      ansible.builtin.file:
        path: "{{ crashloop_reports }}"
        state: absent
