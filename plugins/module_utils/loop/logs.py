"""The lines that one cycle writes, followed through rotation and truncation."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator

from ..userland.root import Root

MOST_BYTES = 8 << 20  # kept of one log in one cycle; every line is still searched
_CHUNK = 1 << 16
_OVERLAP = 64
_REWRITE_SECONDS = 0.05
_DISCOVERY_SHARE = 0.04  # of a wait, the most that is spent looking for new files


class Log:
    """One file, from the moment the cycle began. Offsets count from that moment."""

    def __init__(self, name: str, owner: object, fd: int, *, skip: bool) -> None:
        self.name = name
        self.owner = owner
        # Whether its lines are the subject's, for `fail_on`, `ready` and `until`.
        self.counts = True
        self.dropped = 0
        self.text = bytearray()
        self._fd = fd  # held open, so that a log that is renamed or deleted is read to its end
        found = os.fstat(fd)
        self.identity = found.st_dev, found.st_ino
        self._position = found.st_size if skip else 0
        overlap = min(_OVERLAP, self._position)
        self._last = os.pread(fd, overlap, self._position - overlap) if overlap else b""
        self.before = self._position, self._last  # its size as the cycle began, and its last bytes
        self._mtime = found.st_mtime_ns
        self._touched: float | None = None

    def close(self) -> None:
        os.close(self._fd)

    @property
    def end(self) -> int:
        return self.dropped + len(self.text)

    def growth(self) -> int:
        """In this cycle, read or not."""
        return self.end + max(0, os.fstat(self._fd).st_size - self._position)

    def skip_to_tail(self) -> None:
        if (skipped := self.growth() - self.end - MOST_BYTES) > 0:
            self.dropped, self.text = self.end + skipped, bytearray()
            self._position, self._last = self._position + skipped, b""

    def is_unchanged(self) -> bool:
        """What `read` would find, for less, as it mostly is."""
        last = self._last
        return os.pread(self._fd, len(last) + 1, self._position - len(last)) == last

    def read(self, *, restarted: bool = False) -> Iterator[None]:
        """Take in what is new, pausing after each chunk so that it is searched before it is cut."""
        size = None  # so that a subject that writes faster than this reads cannot hold it up
        while size is None or self._position < size:
            # One call gets the new bytes, and shows whether those before them are still the same.
            data = os.pread(self._fd, _CHUNK, self._position - len(self._last))
            chunk = data[len(self._last) :]
            if not data.startswith(self._last) or (restarted and not chunk and self._rewritten()):
                self._position, self._last = 0, b""
                if self.text and not self.text.endswith(b"\n"):
                    self.text += b"\n"
                continue
            if not chunk:
                return
            found = os.fstat(self._fd)
            size = found.st_size if size is None else size
            self._position += len(chunk)
            self._last = data[-_OVERLAP:]
            self._mtime, self._touched = found.st_mtime_ns, None
            excess = max(0, len(self.text) + len(chunk) - MOST_BYTES)
            del self.text[:excess]
            self.dropped += excess
            self.text += chunk
            yield

    def _rewritten(self) -> bool:
        """A service that truncates its log at each start can write the very same bytes again.

        Only the file's time tells. An append changes that before the size, so give it a moment.
        """
        found = os.fstat(self._fd)
        if not 0 < self._position == found.st_size or found.st_mtime_ns == self._mtime:
            return False
        self._touched = self._touched or time.monotonic()
        return time.monotonic() - self._touched > _REWRITE_SECONDS

    def lines(self, start: int) -> Iterator[tuple[str, int, bool]]:
        """Yield each line from `start` on, the offset after it, and whether it is complete."""
        offset = max(start, self.dropped)
        for line in self.text[offset - self.dropped :].splitlines(keepends=True):
            offset += len(line)
            yield line.rstrip(b"\r\n").decode(errors="replace"), offset, line[-1] in b"\r\n"

    def has_at(self, end: int, data: bytes) -> bool:
        """Whether the file has `data` just before the position `end`."""
        return os.pread(self._fd, len(data), end - len(data)) == data

    def line_end(self, offset: int) -> int:
        """The end of the line that was being written at `offset`."""
        if offset <= self.dropped:
            return offset
        return self.dropped + (
            self.text.find(b"\n", offset - self.dropped - 1) + 1 or len(self.text)
        )

    def head(self, start: int, count: int) -> list[str]:
        """The first lines from `start` on."""
        start -= self.dropped
        lines = self.text[start : start + 65536].splitlines()[:count] if start >= 0 else []
        return [line.decode(errors="replace") for line in lines]

    def tail(self, end: int, count: int) -> list[str]:
        """The last lines before `end`."""
        end = max(0, end - self.dropped)
        lines = self.text[max(0, end - 65536) : end].splitlines()[-count:]
        return [line.decode(errors="replace") for line in lines]


class Search:
    """Looks for lines that match, at each line once."""

    def __init__(self, pattern: str, after: dict[Log, int] | None = None) -> None:
        self._regex = re.compile(pattern)
        self._offsets = dict(after or {})

    def matches(self, log: Log, *, partial: bool) -> Iterator[tuple[re.Match[str], int]]:
        """Yield each new match and its line's end. `partial` also tries an unfinished last line."""
        for line, end, complete in log.lines(self._offsets.get(log, 0)):
            found = self._regex.search(line) if complete or partial else None
            if complete or found:
                self._offsets[log] = end
            if found:
                yield found, end


class Logs:
    """All logs of one cycle. Each has an owner: a service's name, or a command."""

    def __init__(self, root: Root, patterns: list[tuple[str, str]], relative_to: str) -> None:
        """`patterns` pairs a service with an absolute glob."""
        self.all: list[Log] = []
        self.readers: list[Callable[[Log], object]] = []  # called before new text can be cut
        self.matched: set[str] = set()  # the patterns that have matched a file
        self._root = root
        self._outputs: dict[str, Log] = {}
        self._patterns = patterns
        self._prefix = f"{relative_to}/"
        self._next_discovery = self._next_rewrite_look = 0.0
        self._discover(skip=True)

    def close(self) -> None:
        for log in self.all:
            log.close()

    def output(self, path: str, owner: object) -> Log:
        """The file for a command's stdout and stderr, emptied when a cycle first asks for it."""
        if path not in self._outputs:
            fd = self._root.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC)
            os.fchmod(fd, 0o666)
            self._outputs[path] = Log(os.path.basename(path), owner, fd, skip=False)
            self.all.append(self._outputs[path])
        return self._outputs[path]

    def is_old(self, log: Log, end: int) -> bool:
        """Whether a line only seems new, as rotation has copied its file to another name."""
        return end <= self.old_end(log)

    def old_end(self, log: Log) -> int:
        """Where those lines end."""
        others = () if log.before[0] else (o for o in self.of(log.owner) if o.name != log.name)
        return max(
            (o.before[0] for o in others if o.before[0] and log.has_at(*o.before)), default=0
        )

    def portable(self, text: str) -> str:
        """Without the lab's folder, which differs between platforms and runs."""
        return text.replace(os.path.dirname(self._prefix[:-1]), "")

    def of(self, owner: object) -> list[Log]:
        return [log for log in self.all if log.owner == owner]

    def read(self) -> None:
        """Read every log."""
        self._discover(skip=False)
        self._read(self.all, restarted=False)

    def discovered(self) -> list[Log]:
        """All logs, though a new file may be noticed only by a later call."""
        if time.monotonic() >= self._next_discovery:
            self._discover(skip=False)
        return self.all

    def glance(self, owner: object, *, restarted: bool) -> None:
        """Read the logs of one owner, who may just have been `restarted`, cheaply enough to poll.

        A new file may be noticed only by a later call.
        """
        now = time.monotonic()
        self.discovered()
        # To see that a file was rewritten takes a while anyway, and a further call for each.
        if restarted := restarted and now >= self._next_rewrite_look:
            self._next_rewrite_look = now + _REWRITE_SECONDS / 4
        self._read(self.of(owner), restarted=restarted)

    def _read(self, logs: list[Log], *, restarted: bool) -> None:
        for log in logs:
            if not restarted and log.is_unchanged():
                continue
            for _ in log.read(restarted=restarted):
                for reader in self.readers:
                    reader(log)

    def _discover(self, *, skip: bool) -> None:
        began = time.thread_time()
        for owner, pattern in self._patterns:
            known = {log.identity for log in self.all if log.owner == owner}
            for path, found in self._root.glob(pattern):
                self.matched.add(pattern)
                if (found.st_dev, found.st_ino) not in known:
                    known.add((found.st_dev, found.st_ino))
                    with contextlib.suppress(FileNotFoundError):
                        fd = self._root.open(path, os.O_RDONLY)
                        self.all.append(Log(path.removeprefix(self._prefix), owner, fd, skip=skip))
        self._next_discovery = time.monotonic() + (time.thread_time() - began) / _DISCOVERY_SHARE
