---
- name: Call the roles on a bug that is not fixed
  hosts: localhost
  gather_facts: false
  vars:
    plan_settings:
      bug: "{{ playbook_dir }}/unfixed"
      reports: "{{ crashloop_reports }}"
  roles:
    - crashloop.lab.plan
    - crashloop.lab.lab_host
    - crashloop.lab.provision
    - crashloop.lab.loop
  tasks:
    - name: Require the verdict to fail
      crashloop.lab.verdict:
        run: "{{ plan_result.run }}"
      register: verdict
      failed_when: "'unfixed FAILED' not in verdict.msg or not verdict.failed"
