"""What every sandbox must do, and what those that confine must do as well."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from jumar.errors import Abstention, UsageError
from jumar.sandbox import (
    Access,
    Launch,
    Sandbox,
    choose_sandbox,
    interrupt,
    landlock,
    output,
    sandbox_problems,
)
from support.sandboxes import confining_sandboxes, every_sandbox, open_sandbox

ENV = {"PATH": os.defpath}
DETACH = "perl -MPOSIX -e 'fork and exit; setsid; exec @ARGV'"


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def launch(work):
    def launch(command, env=ENV, writable=(), **access):
        argv = ["sh", "-c", command] if isinstance(command, str) else command
        return Launch(argv, work, env, Access(writable=[work, *writable], **access))

    return launch


@pytest.fixture
def run(sandbox, launch):
    return lambda command, **access: sandbox.run(launch(command, **access), timeout=60)


@pytest.fixture
def nap():
    """A command that is told apart from every other process by its length."""
    return f"sleep 300.{uuid.uuid4().int % 10**9}"


def napping(nap):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == nap.split()]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def python(code):
    return [sys.executable, "-ISc", code]


@every_sandbox
class TestEverySandbox:
    def test_gives_output_and_exit_code_in_order(self, sandbox, launch):
        lines = []
        command = launch(r"cat; echo two >&2; printf 'thr\377ee'; exit 3")
        done = sandbox.run(command, timeout=60, stdin=b"one\n", watch=lines.append)
        assert (done.exit_code, done.output, done.timed_out) == (3, "one\ntwo\nthr\ufffdee", False)
        assert lines == ["one", "two", "thr\ufffdee"]

    def test_exit_codes_are_a_shells(self, run, work):
        (work / "text").write_text("")
        assert run(["no-such-program"]).exit_code == 127
        assert run(["./text"]).exit_code == 126
        assert run("kill -TERM $$").exit_code == 143
        assert run("yes | head -1").output == "y\n"  # SIGPIPE is not left ignored

    def test_inherits_no_variable(self, run, monkeypatch):
        monkeypatch.setenv("OUTER", "1")
        names = {line.partition("=")[0] for line in run(["env"], env=ENV | {"a.b": "c"}).output.splitlines()}
        assert names - {"PWD", "JUMAR_CALL"} == {"PATH", "a.b"}

    def test_a_missing_folder_is_no_verdict(self, sandbox, work):
        with pytest.raises(Abstention, match="No such file"):
            sandbox.run(Launch(["true"], work / "gone", ENV, Access()), timeout=60)

    def test_a_detached_child_neither_hangs_nor_outlives_the_call(self, run, nap):
        done = run(f"mkfifo up; {DETACH} sh -c 'echo > up; exec {nap}'; {nap} & cat up")
        assert (done.exit_code, done.timed_out) == (0, False)
        assert not napping(nap)

    def test_a_hang_is_stopped_with_its_children(self, sandbox, launch, nap):
        hang = launch(f"trap '' TERM; {DETACH} {nap}; {nap}")
        assert sandbox.run(hang, timeout=0.3, stdin=bytes(5 << 20)).timed_out
        assert not napping(nap)

    def test_input_need_not_be_read(self, sandbox, launch):
        assert sandbox.run(launch("exec <&-; echo ok"), timeout=60, stdin=bytes(5 << 20)).output == "ok\n"

    def test_very_long_output_keeps_its_head_and_tail(self, run):
        text = run("echo first; head -c 30000000 /dev/zero; echo last").output
        assert (text[:5], text[-5:]) == ("first", "last\n")
        assert "bytes left out" in text
        assert len(text) < output.HEAD_BYTES + output.TAIL_BYTES + 100

    def test_serves_many_threads(self, run):
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(lambda n: run(f"echo {n}").output, range(6))) == [f"{n}\n" for n in range(6)]

    def test_a_process_outlives_the_thread_that_started_it(self, sandbox, launch, nap):
        context = sandbox.start(launch(f"{DETACH} {nap}; echo up >&2; cat"))
        with ThreadPoolExecutor(1) as pool:
            process = pool.submit(context.__enter__).result()
            assert process.stderr.readline() == b"up\n"
        process.stdin.write(b"still here\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"still here\n"
        process.kill()
        assert process.wait() == 137
        assert not napping(nap)
        context.__exit__(None, None, None)

    def test_ctrl_c_reaches_calls_in_other_threads(self, sandbox, launch, nap):
        up = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(sandbox.run, launch(f"echo; {nap}"), timeout=60, watch=lambda _: up.set())
            up.wait(30)
            interrupt()
        assert isinstance(call.exception(), KeyboardInterrupt)
        assert not napping(nap)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("name", ["bubblewrap", "landlock", "process"])
def test_nothing_outlives_jumar(name, ending, nap):
    open_sandbox(name)
    code = f"""
import signal
from jumar.sandbox import choose_sandbox
from jumar.sandbox import Access, Launch
signal.signal(signal.SIGINT, signal.default_int_handler)
launch = Launch(["sh", "-c", {f"{DETACH} {nap}; {nap}"!r}], "/", {ENV!r}, Access())
choose_sandbox({name!r}).run(launch, timeout=60)
"""
    env = os.environ | {"JUMAR_SANDBOX": name}
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True, env=env) as jumar:
        eventually(lambda: len(napping(nap)) == 2)
        os.killpg(jumar.pid, ending)
    eventually(lambda: not napping(nap))


@pytest.mark.skipif(not Path("/bin/ps").exists(), reason="needs ps")
def test_orphans_are_found_where_they_cannot_be_adopted(monkeypatch, launch, nap):
    monkeypatch.setattr("jumar.sandbox.process.ADOPTS_ORPHANS", False)
    done = Sandbox().run(launch(f"mkfifo up; {DETACH} sh -c 'echo > up; exec {nap}'; cat up"), timeout=60)
    assert done.exit_code == 0
    eventually(lambda: not napping(nap))


@confining_sandboxes
class TestConfinement:
    def test_the_deeper_path_decides(self, run, tmp_path):
        for name in ("open/file", "shut/file", "shut/shared/file", "shut/shared/key", "shut/own/file"):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"<{name}>")
        (tmp_path / "work/link").symlink_to(tmp_path / "shut/file")
        done = run(
            "cat link; cd ..; for f in open/file shut/file shut/shared/file shut/shared/key shut/own/file;"
            " do cat $f; echo > $f; done",
            hidden=[tmp_path / "shut", tmp_path / "shut/shared/key", tmp_path / "absent"],
            readable=[tmp_path / "shut/shared"],
            writable=[tmp_path / "shut/own"],
        )
        shown = {name.partition(">")[0] for name in done.output.split("<")[1:]}
        assert shown == {"open/file", "shut/shared/file", "shut/own/file"}
        written = [
            path for path in tmp_path.glob("[os]*/**/*") if path.is_file() and path.read_text() == "\n"
        ]
        assert written == [tmp_path / "shut/own/file"]

    @pytest.mark.parametrize("base", ["/tmp", "/var/tmp"])
    def test_a_hidden_file_stays_hidden_when_the_host_replaces_it(self, sandbox, launch, base):
        with tempfile.TemporaryDirectory(dir=base) as name:
            folder = Path(name)
            (folder / "login").write_text("<old>")
            (folder / "other").write_text("<other>")
            (folder / "link").symlink_to("other")
            waiting = launch(f"echo; read go; cd {folder}; cat login link", hidden=[folder / "login"])
            with sandbox.start(waiting) as process:
                process.stdout.readline()
                (folder / "draft").write_text("<new>")
                (folder / "draft").replace(folder / "login")
                process.stdin.close()
                assert process.stdout.read() == b"<other>"

    def test_a_program_that_needs_tmp_can_write_there(self, sandbox):
        launch = Launch(["sh", "-c", "f=$(mktemp /tmp/jumar.XXXXXX) && rm $f"], Path("/"), ENV, Access())
        assert sandbox.run(launch, timeout=60).exit_code == 0

    def test_has_no_capability_even_as_root(self, run):
        assert run("grep CapEff /proc/self/status").output.split() == ["CapEff:", "0" * 16]

    def test_cannot_read_or_signal_a_process_outside(self, sandbox, run, nap):
        with subprocess.Popen(nap.split(), env={"NOTE": "private"}) as outsider:
            said = run(f"cat /proc/{outsider.pid}/environ; kill -0 {outsider.pid} && echo reached").output
            outsider.kill()
        assert "private" not in said
        if getattr(sandbox, "version", landlock.SCOPES) >= landlock.SCOPES:
            assert "reached" not in said

    @pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
    def test_the_network_can_be_turned_off(self, run, kind):
        with socket.socket(type=kind) as server:
            server.bind(("127.0.0.1", 0))
            server.setblocking(False)
            if kind == socket.SOCK_STREAM:
                server.listen()
            hear = (
                (lambda: server.accept()[0].close()) if kind == socket.SOCK_STREAM else lambda: server.recv(1)
            )
            address = server.getsockname()
            send = f"import _socket as s; c = s.socket(2, {kind}); c.connect({address}); c.send(b'x')"
            run(python(send), network=False)
            with pytest.raises(BlockingIOError):
                hear()
            assert run(python(send)).exit_code == 0
            hear()

    @pytest.mark.parametrize("base", ["/tmp", "/var/tmp"])
    def test_a_unix_socket_works_only_when_listed(self, sandbox, run, base):
        if getattr(sandbox, "version", landlock.UNIX_SOCKETS) < landlock.UNIX_SOCKETS:
            pytest.skip("this kernel's Landlock does not know Unix sockets")
        with tempfile.TemporaryDirectory(dir=base) as folder, socket.socket(socket.AF_UNIX) as server:
            server.bind(f"{folder}/socket")
            server.listen()
            connect = python(f"import _socket as s; s.socket(s.AF_UNIX).connect('{folder}/socket')")
            assert run(connect).exit_code == 1
            assert run(connect, writable=[Path(folder)]).exit_code == 0

    def test_a_guest_reads_only_what_is_listed(self, run, tmp_path):
        (tmp_path / "gold").write_text("")
        code = """
import os, sqlite3
open("own", "w").close()
for path in "/etc/passwd", "../gold", "own", os.devnull:
    try: print(open(path).name)
    except OSError: pass
"""
        listed = [Path(sys.prefix), Path(sys.base_prefix)]
        assert run(python(code), system=False, network=False, readable=listed).output == "own\n/dev/null\n"


@pytest.mark.parametrize("sandbox", ["bubblewrap", "old-bubblewrap"], indirect=True)
def test_a_folder_can_be_moved_over_a_hidden_one(run, work, tmp_path):
    real = tmp_path / "real"
    (real / "shared").mkdir(parents=True)
    (work / "shared").mkdir()
    (real / "shared/file").write_text("shared\n")
    done = run(
        f"cd {real}; ls; cat shared/file; touch new; rm shared/file 2> /dev/null",
        hidden=[real],
        moved={real: work},
        overlaid={real / "shared": real / "shared"},
    )
    assert done.output == "shared\nshared\n"
    assert (work / "new").exists()
    assert (real / "shared/file").exists()


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
@pytest.mark.parametrize("gone", ["/var/tmp/gone.socket", "/var/tmp/gone folder/socket"])
def test_a_socket_may_close_while_the_sandbox_starts(run, monkeypatch, gone):
    listings = [[], [gone]]
    monkeypatch.setattr("jumar.sandbox.bubblewrap._sockets", lambda blocked: listings.pop())
    assert run("echo ran").output == "ran\n"
    assert listings == []


def test_auto_is_the_strongest_that_works(monkeypatch):
    monkeypatch.delenv("JUMAR_SANDBOX", raising=False)
    assert choose_sandbox("auto").name == next(n for n, problem in sandbox_problems().items() if not problem)
    monkeypatch.setenv("JUMAR_SANDBOX", "process")
    assert choose_sandbox("bubblewrap").name == "process"
    monkeypatch.setenv("JUMAR_SANDBOX", "docker")
    with pytest.raises(UsageError, match=r"'docker'.*landlock"):
        choose_sandbox("auto")


def test_a_named_sandbox_that_does_not_work_says_why(tmp_path):
    code = "from jumar.sandbox import choose_sandbox as c; print(c('auto').name); c('bubblewrap')"
    done = subprocess.run(
        [sys.executable, "-c", code], env={"PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.stdout in ("landlock\n", "process\n")
    assert "Abstention: The bubblewrap sandbox does not work here: " in done.stderr
