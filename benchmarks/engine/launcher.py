"""Runs a command, and adds a line with its CPU time and peak memory to what it prints.

A child's peak starts at that of its parent, so the parent has to be this small.
"""

import os
import sys

_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(f"\n{usage.ru_utime + usage.ru_stime} {peak_bytes}")
sys.exit(os.waitstatus_to_exitcode(status))
