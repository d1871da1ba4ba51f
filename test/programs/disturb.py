"""disturb.py FAULTS SCRIPT [ARGUMENT...] runs a Python script as a rank, and disturbs it.

FAULTS is a list with commas. kill-1-40 kills rank 1 at the 40th line that it executes of the script, and hang-1-40 has
it wait there for ever. Each attempt gets the first fault that has not yet happened, and leaves a file of its name.

Until a rank hangs, the file "alive" keeps changing, so that a slow machine does not look like a hang.
"""

import os
import runpy
import signal
import sys
import time

faults, script = sys.argv[1].split(","), sys.argv[2]
pending = [fault for fault in faults if not os.path.exists(fault)]
hung = "hung-" + os.environ["TUTTI_RESTART_COUNT"]
executed = 0


def touch(name):
    with open(name, "a") as file:
        file.write(".")


def show_life(rank_pid):
    while os.getppid() == rank_pid and not os.path.exists(hung):
        touch("alive")
        time.sleep(0.1)
    os._exit(0)


def trace(frame, event, _):
    global executed
    if frame.f_code.co_filename != script:
        return None

    executed += event == "line"
    kind, _, line = pending[0].split("-")
    if executed == int(line):
        touch(pending[0])
        if kind == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        touch(hung)
        signal.pause()
    return trace


own_pid = os.getpid()
if os.fork() == 0:
    show_life(own_pid)

if pending and pending[0].split("-")[1] == os.environ["RANK"]:
    import torch._dynamo  # Tracing would make the imports slow.

    sys.settrace(trace)

sys.argv = sys.argv[2:]
runpy.run_path(script, run_name="__main__")
