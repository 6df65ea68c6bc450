"""Opens a page in headless Chromium, in a frame of a given width, and measures it."""

import html
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from tests import tools

_QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
_QUIET += ["--disable-background-networking", "--disable-component-update"]
_FRAME = """<!DOCTYPE html><meta charset="utf-8"><pre id="seen"></pre>
<iframe src="{url}" style="border: 0; width: {width}px" onload="
const page = this.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
seen.textContent = JSON.stringify({{
  width: page.documentElement.scrollWidth,
  text: page.body.innerText,
  foreign: all('script, img, link, iframe, [src]').length,
  dangling: all('a').map(a => a.getAttribute('href'))
    .filter(href => href[0] == '#' && !page.getElementById(href.slice(1))),
  strips: all('.strip').map(strip => strip.children.length),
  bars: all('.range, .bound').map(bar => bar.getBoundingClientRect().right),
}})"></iframe>"""


def look(page, width):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        frame = Path(folder, "frame.html")
        frame.write_text(_FRAME.format(url=page.as_uri(), width=width))
        options = ["--headless", "--allow-file-access-from-files", f"--user-data-dir={folder}/data"]
        options += ["--no-sandbox"] * (os.geteuid() == 0)
        command = [tools.install("chromium"), *options, *_QUIET, "--dump-dom", frame.as_uri()]
        dom = subprocess.run(
            command, capture_output=True, text=True, timeout=300, check=True
        ).stdout
    return json.loads(html.unescape(re.search(r'(?s)<pre id="seen">(.*?)</pre>', dom)[1]))
