"""What happens to a text on its way to a report. None of it changes what the text says."""

import html
import quopri
import textwrap


def _each_line(change):
    return lambda text, rng: "".join(
        f"{change(line, number, rng)}\n" for number, line in enumerate(text.splitlines(), 1)
    )


def wrapped(text, rng):
    options = {"break_long_words": False, "break_on_hyphens": False}
    width = rng.randint(60, 100)
    lines = (textwrap.wrap(line, width, **options) or [""] for line in text.splitlines())
    return "".join(f"{part}\n" for parts in lines for part in parts)


def quoted(text, rng):
    mark = rng.choice(["> ", ">", "> > ", ">> ", "    "])
    return "".join(f"{mark}{line}\n" for line in text.splitlines())


def grepped(text, rng):
    name = rng.choice(["var/log/app-1.log", "./a.b/out.txt", "messages"])
    has_numbers, lines = rng.random() < 0.5, text.splitlines()
    marks = [":", *(rng.choice(":-") for _ in lines)]
    return "".join(
        f"{name}{mark}{f'{number}{mark}' * has_numbers}{line}\n"
        for number, (mark, line) in enumerate(zip(marks, lines, strict=False), 1)
    )


def stamped(text, rng):
    stamp = rng.choice(["2024-03-01T10:00:{:02}.123456789Z ", "[2024-03-01 10:00:{:02}] "])
    return _each_line(lambda line, n, _: stamp.format(n % 60) + line)(text, rng)


def printable(text, _):
    return "Content-Transfer-Encoding: quoted-printable\n\n" + (
        quopri.encodestring(text.encode()).decode()
    )


# In the order in which they can pile up. Of each group at most one happens.
LAYERS = [
    {
        "flattened": lambda text, _: " ".join(text.splitlines()),
        "syslog": lambda text, _: text.replace("\n", "#012").replace("\t", "#011"),
        "grepped": grepped,
        "stamped": stamped,
        "coloured": _each_line(lambda line, _, rng: f"\x1b[1;{rng.randint(31, 37)}m{line}\x1b[0m"),
        "wrapped": wrapped,
    },
    {"spaced": lambda text, _: text.replace("\n", "\n\n")},
    {"quoted": quoted},
    {"entities": lambda text, _: html.escape(text), "printable": printable},
    {"windows": lambda text, _: text.replace("\n", "\r\n")},
]
DAMAGES = {name: damage for layer in LAYERS for name, damage in layer.items()}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "latin-1"]
