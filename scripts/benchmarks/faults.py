"""Kill each writing command at random writes, fill the disk under it, and check what is left. Linux only.

    python -m scripts.benchmarks.faults [CASE ...] [--trials 20]

Nothing that was paid for or typed may be lost, no half result may open, a full disk must get a plain message, and
the same command must then give what an unbroken run gives. The exit status is 1 if a check fails.
"""

import sys

import tyro

from testbed.fault_cases import CASES
from testbed.faults import can_mount, tried


def main(*cases: tyro.conf.Positional[str], trials: int = 20, seed: int = 0) -> None:
    """Break these cases, or all, at so many writes each, which the seed chooses."""
    if unknown := set(cases) - set(CASES):
        sys.exit(f"There is no case {min(unknown)}. The cases are: {', '.join(CASES)}.")
    if not can_mount():
        sys.exit("This needs `unshare` and the right to make a mount namespace.")
    failed = False
    for name, (stopped, problems) in tried(list(cases or CASES), trials, seed):
        print(f"{name:<26}{stopped['kill']:>3} kills {stopped['fill']:>3} full disks {len(problems):>3} problems")
        print("".join(f"  {problem}\n" for problem in problems), end="", flush=True)
        failed |= bool(problems)
    sys.exit(failed)


if __name__ == "__main__":
    tyro.cli(main)
