---
# What every playbook begins with. `!all` is no host, and unlike a missing group gives no warning.
- name: Look at the other hosts
  hosts: "{{ (['lab'] if groups.lab | default([]) else []) + __crashloop_compared | default([]) or '!all' }}"
  gather_facts: false
  tags: [always]
  roles:
    - role: crashloop.lab.fleet
      vars:
        fleet_compare: "{{ inventory_hostname in __crashloop_compared | default([]) }}"

- name: Plan the run
  hosts: localhost
  connection: local
  gather_facts: false
  tags: [always]
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    __crashloop_verdict_due: true # the callback fails a playbook that ends without one
    plan_study: "{{ __crashloop_study | default('') }}"
    plan_settings:
      bug: "{{ bug | default(crashloop_bug) | default(none) }}"
      platforms: "{{ platforms | default(crashloop_platforms) | default(none) }}"
      arches: "{{ arches | default(crashloop_arches) | default(none) }}"
      builds: "{{ builds | default(crashloop_builds) | default(none) }}"
      cycles: "{{ cycles | default(crashloop_cycles) | default(none) }}"
      budget: "{{ budget | default(crashloop_budget) | default(none) }}"
      controls: "{{ controls | default(crashloop_controls) | default(none) }}"
      confidence: "{{ confidence | default(crashloop_confidence) | default(none) }}"
      seed: "{{ seed | default(crashloop_seed) | default(none) }}"
      amplify: "{{ amplify | default(crashloop_amplify) | default(none) }}"
      replicas: "{{ replicas | default(crashloop_replicas) | default(none) }}"
      reports: "{{ reports | default(crashloop_reports) | default(none) }}"
      keep: "{{ keep | default(crashloop_keep) | default(none) }}"
      install: "{{ install | default(crashloop_install) | default(none) }}"
      lock: "{{ lock | default(crashloop_lock) | default(none) }}"
      resume: "{{ resume | default(crashloop_resume) | default(none) }}"
      over: "{{ over | default(crashloop_over) | default(none) }}"
      bad: "{{ bad | default(crashloop_bad) | default(none) }}"
      good: "{{ good | default(crashloop_good) | default(none) }}"
      out: "{{ out | default(crashloop_out) | default(none) }}"
      lists: "{{ lists | default(crashloop_lists) | default(none) }}"
      locks: "{{ locks | default(crashloop_locks) | default(none) }}"
      glibc_min: "{{ glibc_min | default(crashloop_glibc_min) | default(none) }}"
  roles:
    - crashloop.lab.plan
    - role: crashloop.lab.lab_host
      when: not plan_result.fleet and inventory_hostname in plan_result.hosts

- name: Prepare the group lab
  hosts: "{{ 'lab' if groups.lab | default([]) else '!all' }}"
  gather_facts: false
  tags: [always]
  ignore_unreachable: true
  vars:
    ansible_python_interpreter: "{{ fleet_result.host.python }}"
  tasks:
    - name: Prepare a host that has cells
      when: inventory_hostname in hostvars.localhost.plan_result.hosts | default([])
      block:
        - name: Check it, and install what it lacks
          ansible.builtin.include_role:
            name: crashloop.lab.lab_host
      rescue:
        - name: Go on without it
          ansible.builtin.debug:
            msg: Its cells will be errors, for the reason above.
