"""usage: capped.py REPORT COMMAND...

Runs a command under caps on its address space and processor time, and reports what it took. This is a process of its
own because a child's peak memory counts that of its parent, and the test holds large inputs.
"""

import os
import resource
import signal
import sys

ADDRESS_SPACE, SECONDS = 4 << 30, 30

report, *command = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (SECONDS,) * 2)
child = os.posix_spawn(command[0], command, {})
signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
os.close(0)
os.close(1)
_, status, usage = os.wait4(child, 0)
with open(report, "w") as file:
    print(os.waitstatus_to_exitcode(status), usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime, file=file)
