---
- name: Try the package manager
  block:
    # The very command that the user is told to run otherwise. Ansible's apt and dnf modules would
    # need, and so install, their Python bindings as well.
    - name: Install {{ lab_host_result.missing | join(", ") }}
      ansible.builtin.command:
        argv: [/bin/sh, -c, "{{ lab_host_result.install_command }}"]
      environment:
        DEBIAN_FRONTEND: noninteractive
      become: "{{ lab_host_result.needs_become }}"
      changed_when: true
  rescue:
    - name: Go on without it
      ansible.builtin.debug:
        msg: Nothing was installed, for the reason above. If sudo wants a password, add -K.

- name: Check again
  ansible.builtin.import_tasks: check.yml
