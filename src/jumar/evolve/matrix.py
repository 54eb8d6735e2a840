"""The candidate-by-task matrix: who answered what, with the disagreements first."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jumar.evolve.traces import Trace


@dataclass(frozen=True)
class MatrixRow:
    task: str
    statement: str
    cells: Mapping[str, Trace]  # by candidate, the incumbent first

    @property
    def camps(self) -> list[list[str]]:
        """The candidates whose answers behave alike. Those that do not work are one camp."""
        camps = defaultdict(list)
        for candidate, trace in self.cells.items():
            camps[trace.fingerprint].append(candidate)
        return list(camps.values())

    @property
    def answers(self) -> list[tuple[list[str], Trace]]:
        """Each different answer or fault once, with the candidates that came to it."""
        givers = defaultdict(list)
        for candidate, trace in self.cells.items():
            givers[trace.answer, trace.error].append(candidate)
        return [(names, self.cells[names[0]]) for names in givers.values()]


def matrix(tasks: Mapping[str, str], traces: Mapping[str, Sequence[Trace]]) -> list[MatrixRow]:
    """`tasks` are statements by id, in the order of each candidate's traces."""
    rows = [
        MatrixRow(task, statement, {candidate: own[number] for candidate, own in traces.items()})
        for number, (task, statement) in enumerate(tasks.items())
    ]
    return sorted(rows, key=lambda row: (-len(row.camps), -len(row.answers)))


def tally(traces: Sequence[Trace]) -> str:
    """One candidate's evidence in a line."""
    findings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trace in traces:
        for proxy in trace.proxies:
            findings[proxy.name][proxy.finding] += 1
    parts = [f"answered {sum(trace.fault is None for trace in traces)} of {len(traces)}"]
    for name, found in findings.items():
        parts.append(f"{name}: {', '.join(f'{found[finding]} {finding}' for finding in sorted(found))}")
    return "; ".join([*parts, f"model calls: {sum(len(trace.solver_steps) for trace in traces)}"])


def vote(draws: Sequence[Trace]) -> Trace:
    """The earliest of the commonest working answers."""
    votes = Counter(trace.fingerprint for trace in draws if trace.fingerprint is not None)
    return max(draws, key=lambda trace: votes[trace.fingerprint or ""])
