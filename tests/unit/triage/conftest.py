import itertools

import pytest

from ansible_collections.crashloop.lab.plugins.plugin_utils.triage.triage import Triage


@pytest.fixture
def read(tmp_path):
    """Triage texts or bytes, each as a file."""
    numbers = itertools.count()

    def triage(*texts):
        paths = [tmp_path / f"{next(numbers)}.txt" for _ in texts]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Triage([str(path) for path in paths])

    return triage
