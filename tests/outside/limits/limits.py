"""Tries each limit at its default: the job is done just within it, and refused by name just past it and far past it.

Every run has caps on its memory and its processor time.
"""

import resource
import sys
import tempfile
from pathlib import Path

from cases import LIMITS
from trial import Service, Trial


def attempt(limit, size):
    """What the run took, and what is wrong with it."""
    with tempfile.TemporaryDirectory() as folder, Service() as service:
        trial = Trial(Path(folder), service)
        limit.attempt(trial, size)
        service.shutdown()
    is_within, is_refused = size == limit.within, limit.refusal in trial.said
    is_done = limit.done in trial.said and '"isError":true' not in trial.said and trial.code == 0
    checks = [
        (trial.code in (0, 1, 2), f"ended with {trial.code:.0f}"),
        (trial.megabytes <= limit.megabytes, f"took more than {limit.megabytes} MB"),
        (is_done and not is_refused if is_within else is_refused, f"went wrong: {trial.said[-400:]}"),
    ]
    problems = [f"{limit.name}, {size}: {problem}" for holds, problem in checks if not holds]
    return f"{size:14,} {trial.megabytes:4.0f} MB {trial.seconds:5.2f} s", problems


def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    chosen = [limit for limit in LIMITS if any(word in limit.name for word in sys.argv[1:] or [""])]
    problems = [] if chosen else ["no limit has such a name"]
    print(f"{'':40}{'done':>30}{'refused':>31}{'refused':>31}")
    for limit in chosen:
        runs = [attempt(limit, size) for size in [limit.within, *limit.past]]
        print(f"{limit.name:39}", *(figures for figures, _ in runs), flush=True)
        problems += [problem for _, found in runs for problem in found]
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
