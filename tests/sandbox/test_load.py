import shutil
import subprocess
import time
import tracemalloc

import pytest

from jumar.admission.command import run_tests
from jumar.config import CheckSettings
from jumar.errors import disk_full_in
from jumar.sandbox import Access, Launch, Sandbox
from jumar.sandbox.output import CHUNK_BYTES, HEAD_BYTES, TAIL_BYTES

SECRET = "correct-horse-battery-staple"


def shell(line, folder):
    return Launch(["sh", "-c", line], folder, {"PATH": "/usr/bin:/bin"}, Access())


def test_a_flood_of_output_takes_flat_memory_and_few_notes(tmp_path):
    shown = []
    tracemalloc.start()
    flood = shell("yes abc | head -c 100000000", tmp_path)
    done = Sandbox().run(flood, timeout=120, progress=shown.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (done.exit_code, set(shown)) == (0, {"abc"})
    assert len(shown) <= 1 + 10 * done.seconds
    assert peak < 5 * (HEAD_BYTES + TAIL_BYTES)


def test_a_terminal_that_blocks_does_not_time_a_check_out(tmp_path, monkeypatch):
    clock, hours = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600 * len(hours))
    launch = shell(f"yes | head -c {20 * CHUNK_BYTES}", tmp_path)
    done = Sandbox().run(launch, timeout=60, progress=hours.append)
    assert hours
    assert (done.exit_code, done.timed_out) == (0, False)


def test_endless_output_still_times_out(tmp_path):
    assert Sandbox().run(shell("yes", tmp_path), timeout=0.2, progress=len).timed_out


@pytest.fixture
def environment(checkout, workspaces, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    with workspaces.slot(checkout.snapshot(), "check") as slot, workspaces.environment(slot) as opened:
        yield opened


def test_an_excerpt_keeps_both_ends_and_no_part_of_a_secret(environment):
    excerpt = environment.excerpt(f"first {SECRET * 100_000} last", 60_000)
    assert excerpt.startswith("first [redacted]")
    assert excerpt.endswith("[redacted] last")
    assert "characters left out" in excerpt
    assert "staple" not in excerpt
    assert "correct" not in excerpt


def test_a_check_that_only_speaks_of_a_full_disk_fails(environment):
    command = "echo No space left on device; exit 1"
    assert run_tests(CheckSettings(name="tests", run=command), command, environment).exit_code == 1


@pytest.mark.parametrize("then", ["2>/dev/null", "|| { rm big; exit 1; }"])
def test_a_check_that_fills_the_disk_abstains(repo, tmp_path, then):
    (disk := tmp_path / "small").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("a small disk needs the right to mount one")
    try:
        check = f"head -c 20000000 /dev/zero > big {then}"
        ran = repo.jumar("verify", "--check", check, "--json", env={"XDG_CACHE_HOME": str(disk)})
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
    assert ran.outcome == ("abstained", "disk-full")


def test_a_copy_that_runs_out_of_room_is_a_full_disk():
    failed_copy = shutil.Error([("a", "b", "[Errno 28] No space left on device")])
    assert disk_full_in(failed_copy).reason.code == "disk-full"
    assert disk_full_in(PermissionError(13, "Permission denied")) is None
