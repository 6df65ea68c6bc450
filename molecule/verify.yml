---
- name: Check the JUnit files
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Read them with junitparser
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - "{{ playbook_dir }}/check_junit.py"
          - "{{ crashloop_reports }}/{{ expected.bug }}/latest/junit"
          - "{{ expected | to_json }}"
      changed_when: false
