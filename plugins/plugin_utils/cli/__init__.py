"""The `crashloop` command: one file per subcommand. It imports nothing of Ansible."""
