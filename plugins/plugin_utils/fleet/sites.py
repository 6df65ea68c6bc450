"""All lab hosts of a run, for the length of one stage."""

import contextlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .hosts import Host
from .remote import Remote
from .site import Say, Site


class Sites(contextlib.AbstractContextManager["Sites"]):
    def __init__(self, hosts: list[Host], checked: Mapping[str, dict[str, Any]], say: Say) -> None:
        """`checked` has what the role lab_host found, by host."""
        self._sites: dict[str, Site] = {}
        for host in hosts:
            found = checked.get(host.name, {})
            is_here = host.ssh is None and not host.problem
            self._sites[host.name] = Site(found, say) if is_here else Remote(host, found, say)

    def __getitem__(self, name: str) -> Site:
        return self._sites[name]

    def __exit__(self, *_: object) -> None:
        with ThreadPoolExecutor(len(self._sites)) as pool:
            list(pool.map(lambda site: site.close(), self._sites.values()))

    def loop(self, order: dict[str, Any]) -> str | None:
        """Run the cells, on all hosts at once. Return why the controller's runner broke down."""
        shares: dict[str, list[dict[str, Any]]] = {}
        for cell in order["cells"]:
            shares.setdefault(cell["host"], []).append(cell)

        def run(name: str) -> str | None:
            return self[name].loop({**order, "cells": shares[name]})

        if len(shares) < 2:
            return next(map(run, shares), None)
        with ThreadPoolExecutor(len(shares)) as pool:
            return next(filter(None, list(pool.map(run, shares))), None)
