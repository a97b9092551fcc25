"""Types a line into psql on a terminal, and waits until psql shows some text.

usage: complete.py TYPED EXPECTED
"""

import os
import pty
import select
import sys

typed, expected = sys.argv[1:]
pid, terminal = pty.fork()
if pid == 0:
    os.environ.update(TERM="dumb", PSQL_HISTORY=os.devnull)
    os.execvp("psql", ["psql", "-X"])


def await_text(text):
    shown = b""
    while text.encode() not in shown:
        assert select.select([terminal], [], [], 60)[0], f"no {text!r} in {shown!r}"
        shown += os.read(terminal, 4096)


await_text("tocsin=# ")
os.write(terminal, typed.encode())
await_text(expected)
