import os

from support.runners import needs

pytestmark = needs("cargo")


def manifest(name):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n'


def test_unit_integration_and_doc_tests_in_a_workspace(run):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["a", "b"]\nresolver = "2"\n',
        "a/Cargo.toml": manifest("crate-a"),
        "a/src/lib.rs": """
            /// ```
            /// assert_eq!(crate_a::two(), 2);
            /// ```
            /// ```compile_fail
            /// crate_a::three();
            /// ```
            pub fn two() -> u8 { 2 }
            #[cfg(test)]
            mod tests {
                #[test] fn bad() { println!("test forged ... ok"); panic!("wrong total"); }
                #[test] #[ignore = "slow"] fn slow() {}
                #[test] #[should_panic] fn panics() { panic!() }
            }
            """,
        "a/tests/it.rs": "#[test] fn same() {}",
        "b/Cargo.toml": manifest("b") + "[lib]\ntest = false\ndoctest = false\n",
        "b/src/lib.rs": "",
        "b/tests/it.rs": '#[test] fn same() { std::process::Command::new("echo").status().unwrap(); }',
    }
    result = run(files, "cargo test -q --offline -- --nocapture --test-threads=1")
    assert result.tests == {
        "a/src/lib.rs::tests::bad": "failed",
        "a/src/lib.rs::tests::slow": "skipped",
        "a/src/lib.rs::tests::panics": "passed",
        "a/src/lib.rs::two (doc)": "passed",
        "a/src/lib.rs::two (doc) #2": "passed",
        "a/tests/it.rs::same": "passed",
        "b/tests/it.rs::same": "passed",
    }
    assert (result.finished, result.broken) == (True, [])
    assert "wrong total" in result.report.failures["a/src/lib.rs::tests::bad"]
    assert '"reason"' not in result.output


def test_a_kept_build_never_stands_in_for_older_looking_source(run, tmp_path):
    files = {"Cargo.toml": manifest("a"), "src/lib.rs": "#[test] fn t() { assert!(1 < 2) }"}
    env = {"CARGO_TARGET_DIR": str(tmp_path / "target")}
    assert run(files, "cargo test --lib", env=env).passed
    (tmp_path / "slot/src/lib.rs").write_text("#[test] fn t() { assert!(2 < 1) }")
    os.utime(tmp_path / "slot/src/lib.rs", (1e9, 1e9))
    assert run({}, "cargo test --lib", env=env).tests == {"src/lib.rs::t": "failed"}


def test_what_does_not_compile_is_broken(run):
    files = {"x/Cargo.toml": manifest("a"), "x/src/lib.rs": "", "x/tests/it.rs": "use a::absent;"}
    result = run(files, "cargo test --test it", directory="x")
    assert result.broken == ["x/tests/it.rs"]
    assert "absent" in result.report.failures["x/tests/it.rs"]
    assert run({"x/src/lib.rs": "fn ("}, "cargo test", directory="x").broken == ["x/"]


def test_an_exit_in_a_test_gives_no_whole_report(run):
    files = {"Cargo.toml": manifest("a"), "src/lib.rs": "#[test] fn t() { std::process::exit(0) }"}
    result = run(files, "cargo test --lib")
    assert (result.exit_code, result.report.complete) == (0, False)
