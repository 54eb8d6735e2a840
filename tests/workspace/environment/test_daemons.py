"""A build tool in a slot never reaches a daemon of the user's."""

from support.environments import opened, say


def test_tools_look_for_their_daemons_in_the_slots_own_folder(repo, sandbox, monkeypatch, tmp_path):
    """The user's and the check's own settings lose."""
    monkeypatch.setenv("SCCACHE_SERVER_PORT", "4226")
    monkeypatch.setenv("RUSTC_WRAPPER", "sccache")
    (tmp_path / "sccache").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    repo.commit({"gradlew": ""})
    with opened(repo, sandbox) as environment:
        own = {"GRADLE_OPTS": "-Xmx1g -Dorg.gradle.daemon=true", "NX_DAEMON": "true"}
        variables = dict(line.partition("=")[::2] for line in say(environment, "env", env=own).splitlines())
    gradle = dict(option.partition("=")[::2] for option in variables["GRADLE_OPTS"].split())
    assert "-Xmx1g" in gradle
    assert variables["GRADLE_OPTS"].endswith(variables["JAVA_OPTS"])
    assert (gradle["-Dorg.gradle.daemon"], variables["NX_DAEMON"]) == ("false", "false")
    assert variables["SCCACHE_SERVER_PORT"] != "4226"
    assert variables["RUSTC_WRAPPER"] == ""
    for place in (gradle["-Dorg.gradle.daemon.registry.base"], variables["SCCACHE_SERVER_UDS"]):
        assert place.startswith(f"{environment.scratch}/")
