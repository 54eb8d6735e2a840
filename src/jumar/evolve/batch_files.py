"""A batch's folder, for people and their scripts. The ledger stays the record."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from jumar.evolve.history import Batch
from jumar.evolve.pool import MATRIX_FILE, CandidatePool
from jumar.evolve.scores import batch_arms

FORMAT = 1


def write_batch(run_folder: Path, batch: Batch, pool: CandidatePool, sources: Mapping[str, str]) -> None:
    assert batch.committed
    assert batch.reviewed
    proxies = {
        name: {trace.task: [asdict(proxy) for proxy in trace.proxies] for trace in traces}
        for name, traces in pool.traces.items()
    }
    files = {
        "harness.py": sources[batch.reviewed.harness],
        MATRIX_FILE: pool.matrix(),
        "proposals.json": _json(proposals=[p.model_dump(exclude={"source"}) for p in batch.proposals]),
        "proxies.json": _json(candidates=proxies),
        "judge.json": _json(**batch.committed.model_dump(exclude={"last_revision"})),
        "rollback.json": _json(**batch.reviewed.model_dump()),
    }
    files |= {f"candidates/{name}.py": source for name, source in pool.sources.items()}
    if batch.measured:
        arms = {n: {"correct": sum(arm.values()), "total": len(arm)} for n, arm in batch_arms(batch).items()}
        files["scores.json"] = _json(**arms, tasks=list(pool.statements), marks=batch.measured.marks)
    (run_folder / pool.folder / "candidates").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():  # the batch is still open, so after a kill they are written again
        (run_folder / pool.folder / name).write_bytes(text.encode())


def _json(**fields: object) -> str:
    return json.dumps({"version": FORMAT, **fields}, indent=1) + "\n"
