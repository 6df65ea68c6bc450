---
- name: Make the images and compile the programs
  crashloop.lab.provision:
    run: "{{ provision_run }}"
    lab_host: "{{ provision_lab_host }}"
