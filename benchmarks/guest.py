"""What a sandboxed case costs, against a bare start of Python in the same run.

python benchmarks/guest.py [--cases 10000]
"""

import argparse
import subprocess
import sys
import time

import psutil

from jumar.guest import Function, Harness, open_guest
from jumar.sandbox import choose_sandbox

FEE = "import decimal\ndef fee(amount): return {'fee': str(decimal.Decimal(amount) / 50)}"
SOLVE = "def solve(task, tools): return tools.llm(task.question)"
ROUNDS = 10  # the two measures take turns, so that other load falls on both alike


def bare_start():
    began = time.perf_counter()
    for _ in range(10):
        subprocess.run([sys.executable, "-c", "pass"], check=True)
    return (time.perf_counter() - began) / 10


def resident_mib():
    own = psutil.Process()
    return sum(process.memory_info().rss for process in [own, *own.children()]) / (1 << 20)


def measure(label, code, case, cases):
    spent, starts, memory = 0.0, [], []
    began = time.perf_counter()
    with open_guest(choose_sandbox(), code) as guest:
        for number, result in enumerate(guest.map((case for _ in range(cases)), {"llm": str.upper}), 1):
            assert result.ok, result.error
            if number % (cases // ROUNDS) == 0:
                spent += time.perf_counter() - began
                starts.append(bare_start())
                memory.append(resident_mib())
                began = time.perf_counter()
    each, start = spent / cases, sum(starts) / len(starts)
    print(
        f"{label}: {each * 1000:.2f} ms a case, {each / start:.3f} of a bare start ({start * 1000:.1f} ms); "
        f"memory {memory[0]:.1f} MiB after the first tenth and {memory[-1]:.1f} MiB at the end"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    cases = parser.parse_args().cases
    print(f"{cases:,} cases in {choose_sandbox().name}")
    measure("function", Function({"fees.py": FEE}, "fees:fee"), {"amount": 120}, cases)
    measure("harness with a model call", Harness(SOLVE), {"question": "How many?" * 100}, cases)
