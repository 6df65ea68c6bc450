---
- name: Reproduce a bug and verify its fixes
  ansible.builtin.import_playbook: playbooks/repro.yml
