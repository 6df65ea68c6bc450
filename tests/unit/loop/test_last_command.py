import pytest

from ansible_collections.crashloop.lab.plugins.module_utils.loop import last_command


@pytest.mark.parametrize(
    "marked",
    [
        "@d --port $PORT",
        "cd . && @d >log 2>&1",
        "a | b || @d",
        "helper & @d",
        "A=1 B='x y' @d C=2",
        "a\n@d \\\n  --more # why; not\n",
        "if a; then b; fi; @d;",
        """@d 'a; b' "c | $(d; e)" f\\;g $((1 + 2)) ${A:-b;c} a#b""",
    ],
)
def test_found(marked):
    assert last_command.find(marked.replace("@", "")) == (marked.index("@"), "d")


@pytest.mark.parametrize(
    "line",
    [
        "a | d",
        "a |\n d",
        "d &",
        "(a; d)",
        "trap a EXIT; d",
        ". ./functions; d",
        "if a; then . ./functions; fi; d",
        "d() { a; }; d",
        "a <<END\nd\nEND",
        "a `b; d`",
        'a "$(b "; d")"',
        "a; >file",
        "A=1",
    ],
)
def test_not_found(line):
    assert last_command.find(line) is None
