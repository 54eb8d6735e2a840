"""Jumar as users get it: built, installed apart from this checkout, and run somewhere else."""

import shutil
import subprocess
import sys
import sysconfig

import pytest

from support.repos import PROJECT, Repo


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_jumar_runs_its_demo(tmp_path, source):
    copy = tmp_path / "source"
    shutil.copytree(PROJECT / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT / name, copy)
    Repo.create(copy).commit()
    wanted = f"git+{copy.as_uri()}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, copy], check=True)
        [wanted] = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-compile", "--target", site, wanted], check=True)
    tracked = Repo(copy).git("ls-files", "src").splitlines()
    assert [path for path in tracked if not (site / path.removeprefix("src/")).exists()] == []
    shutil.rmtree(copy)

    # -S keeps this environment's editable Jumar out, while its libraries stay in reach.
    paths = [str(site), sysconfig.get_path("purelib")]
    program = f"import sys; sys.path += {paths}; import jumar.cli; jumar.cli.main()"
    demo = [sys.executable, "-S", "-c", program, "demo", "--folder", tmp_path / "demo"]
    done = subprocess.run(demo, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "HOLDS" in done.stdout, "Admitted" in done.stdout) == (0, True, True), (
        done.stderr
    )
