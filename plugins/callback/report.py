"""Gathers a run's journals into its reports."""

import functools
import os
import sys
from typing import IO, Any

from ansible import constants
from ansible.plugins.callback import CallbackBase

from ..module_utils.errors import LabError, explained
from ..plugin_utils.judge.outcomes import Outcome
from ..plugin_utils.judge.results import Results
from ..plugin_utils.reports import files, table
from ..plugin_utils.reports.text import harmless
from ..plugin_utils.run_folder import RunFolder
from ..plugin_utils.terminal import banners, interruption, standing
from ..plugin_utils.terminal.progress import Progress

DOCUMENTATION = """
name: report
type: aggregate
author: The crashloop maintainers
short_description: Write the reports of a crashloop run, and show its progress
description:
  - Writes the reports when a run is planned, with every cell as an error, and again when its loop
    has ended. So a run that is cut short never looks green.
  - On SIGINT, SIGTERM and SIGHUP it stops the loops, waits for their containers to go, and writes
    what was recorded.
  - Shows each cell's progress. In the collection's playbooks that replaces Ansible's banners,
    unless C(-v) is given.
  - Fails a playbook of the collection that ends with no verdict, as after C(--limit) or
    C(--skip-tags), where Ansible would exit 0.
  - The collection's playbooks load it by themselves. Enable it if you call the roles directly.
requirements:
  - C(callbacks_enabled = crashloop.lab.report), for playbooks other than the collection's
"""

_PLAN = "crashloop.lab.plan"
_LOOP = "crashloop.lab.loop"
_STUDY = "crashloop.lab.study"
_VERDICT = "crashloop.lab.verdict"
_NO_VERDICT = (
    "crashloop gave no verdict, because Ansible skipped its tasks. Run it without --skip-tags, "
    "--start-at-task and --step, and with a --limit that includes localhost."
)


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "crashloop.lab.report"
    CALLBACK_NEEDS_ENABLED = True
    _loaded = False

    def __init__(self) -> None:
        super().__init__()
        # Ansible can load it both by name and from beside the playbooks.
        self.disabled, CallbackModule._loaded = CallbackModule._loaded, True
        self._runs: list[RunFolder] = []
        self._holds: list[IO[bytes]] = []
        self._results: dict[str, Results] = {}  # by the folder's name as shown
        self._verdicts_due = 0
        self._is_quiet = False  # Ansible is, so this has to say what matters
        self._progress: Progress | None = None

    def v2_playbook_on_start(self, playbook: Any) -> None:
        self._is_quiet = banners.turn_off(playbook._file_name, self._display.verbosity)

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._verdicts_due += bool(play.get_vars().get("__crashloop_verdict_due"))

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:  # noqa: ARG002
        if task.resolved_action == _LOOP:
            is_live = self._is_quiet and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
            write = functools.partial(self._display.display, newline=False, screen_only=is_live)
            self._progress = Progress(standing.of_runs(self._runs), write, live=is_live)
        elif self._is_quiet and task.resolved_action == "ansible.builtin.command":
            self._say(task.name)  # it installs packages

    def v2_runner_on_ok(self, result: Any) -> None:
        action = result.task.resolved_action
        if action == _PLAN:
            self._begin([RunFolder(str(path)) for path in result.result["runs"]])
        if self._is_quiet and action == "ansible.builtin.debug":
            self._say(result.result["msg"])
        self._after(action)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:  # noqa: ARG002
        told = result.result
        self._stop_progress()
        if self._is_quiet and "passed" not in told:  # a verdict is in the closing table
            host = "" if result.host.name == "localhost" else f"{result.host.name}: "
            parts = (told.get(key) for key in ("msg", "stderr", "module_stderr"))
            self._say(f"ERROR: {host}" + "\n".join(map(str, filter(None, parts))), Outcome.ERROR)
        if result.task.resolved_action != _PLAN:
            self._after(result.task.resolved_action)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._show()
        if self._verdicts_due > 0 and not stats.failures and not stats.dark:
            self._display.error(_NO_VERDICT)
            raise SystemExit(2)  # any other exception from a callback is only a warning

    def _begin(self, runs: list[RunFolder]) -> None:
        if not self._runs:
            interruption.on_signal(self._wind_up)
        self._runs, self._holds = runs, [run.hold() for run in runs]

    def _after(self, action: str) -> None:
        self._stop_progress()
        if action in (_PLAN, _LOOP, _STUDY):
            self._write(is_shown=action != _PLAN)
        self._verdicts_due -= action == _VERDICT

    def _stop_progress(self) -> None:
        progress, self._progress = self._progress, None
        if progress:
            progress.stop()

    def _wind_up(self) -> None:
        interruption.stop_loops(self._runs)
        self._write(is_shown=True)
        self._stop_progress()
        runs = [run for run in self._runs if run.shown() in self._results]
        unfinished = [run for run in runs if _can_go_on(self._results[run.shown()])]
        self._show()
        for run in unfinished:
            self._say(f"Interrupted. To go on, run it with -e resume={run.shown()}")

    def _write(self, *, is_shown: bool) -> None:
        """Before its loop a run has nothing to show but the error that stopped it."""
        for run in self._runs:
            self._results.pop(run.shown(), None)
            try:
                results = files.write(run)
            except (LabError, OSError) as error:
                self._display.error(f"The reports could not be written. {explained(error)}")
            else:
                self._results.update({run.shown(): results} if is_shown else {})

    def _show(self) -> None:
        for folder, results in self._results.items():
            for line, outcome in [("", None), *table.lines(results, folder)]:
                self._say(line, outcome)
        if len(self._results) > 1:
            self._say("\n".join(["", *map(table.summary, self._results.values())]))
        self._results.clear()

    def _say(self, text: object, outcome: Outcome | None = None) -> None:
        self._display.display(harmless(str(text)), color=_colour(outcome))


def _can_go_on(results: Results) -> bool:
    is_open = any(cell["outcome"] == Outcome.ERROR for cell in results["cells"])
    return is_open and "study" not in results and results["reset"] != "never"


def _colour(outcome: Outcome | None) -> str | None:
    if outcome is None:
        return None
    if outcome is Outcome.SKIPPED:
        return str(constants.COLOR_SKIP)
    return str(constants.COLOR_OK if outcome.is_green else constants.COLOR_ERROR)
