---
- name: Remove what runs have left on the controller
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    clean_purge: "{{ purge | default(crashloop_purge) | default(false) }}"
  roles:
    - crashloop.lab.clean

- name: Remove what runs have left on the group lab
  hosts: "{{ 'lab' if groups.lab | default([]) else '!all' }}"
  gather_facts: false
  vars:
    clean_purge: "{{ purge | default(crashloop_purge) | default(false) }}"
  roles:
    - crashloop.lab.clean
