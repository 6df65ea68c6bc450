"""Ansible loads a callback from beside a playbook unasked, but never one from a collection."""

from ansible_collections.crashloop.lab.plugins.callback import report


class CallbackModule(report.CallbackModule):
    CALLBACK_NEEDS_ENABLED = False
