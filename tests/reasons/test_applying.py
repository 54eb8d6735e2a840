"""`apply`, `diff` and `restore` refuse what would lose work or deliver an unadmitted change."""

import pytest


@pytest.mark.parametrize(
    ("name", "exit_code", "verdict"),
    [("run-rejected", 1, "rejected"), ("run-waiting", 3, "escalated"), ("run-abstained", 4, "abstained")],
)
def test_only_an_admitted_run_is_applied(shop, name, exit_code, verdict):
    shop.gives(exit_code, "not-admitted", verdict, "apply", shop.run(name))


def test_partial_does_not_apply_a_suite_change_that_nobody_approved(shop):
    shop.gives(3, "not-admitted", "escalated", "apply", shop.run("run-waiting"), "--partial")


@pytest.mark.parametrize("name", ["run-interrupted", "verify-admitted"])
def test_a_run_without_a_patch_is_not_applied(shop, name):
    shop.gives(2, "nothing-to-apply", shop.run(name), "apply", shop.run(name))


@pytest.mark.parametrize("flags", [[], ["--commit"]])
def test_an_edit_in_the_way_is_kept(shop, flags):
    shop.write({"src/a": "mine\n"})
    shop.gives(1, "conflict", "src/a", "apply", shop.run("run-admitted"), *flags)


@pytest.mark.parametrize("branch", ["main", "a..b", "--force"])
def test_a_branch_that_exists_or_cannot_is_refused(shop, branch):
    shop.gives(2, "bad-branch", branch, "apply", shop.run("run-admitted"), f"--branch={branch}")


def test_no_commit_is_made_over_staged_changes(shop):
    shop.write({"src/a": "staged\n"})
    shop.git("add", "src/a")
    shop.write({"src/a": "wrong\n"})
    shop.gives(2, "cannot-commit", "src/a", "apply", shop.run("run-admitted"), "--commit")


def test_no_commit_is_made_during_a_merge(shop):
    shop.git("switch", "-qc", "other")
    shop.commit({"notes": "x\n"})
    shop.git("switch", "-q", "main")
    shop.git("merge", "--no-ff", "--no-commit", "other")
    shop.gives(2, "cannot-commit", "merge", "apply", shop.run("run-admitted"), "--commit")


def test_gc_removes_a_rejected_patch_and_keeps_one_that_is_not_yet_applied(shop):
    shop.succeeds("gc", "--keep-days", "0")
    shop.gives(2, "trees-removed", "gc", "diff", shop.run("run-rejected"))
    assert shop.succeeds("apply", shop.run("run-admitted"))["paths"] == ["src/a"]


def test_an_unknown_run_is_not_taken_for_the_latest(shop):
    shop.gives(2, "no-run", "zzz", "apply", "zzz")


def test_an_unknown_checkpoint_is_not_restored(shop):
    shop.write({"src/a": "mine\n"})
    shop.gives(2, "no-checkpoint", "zzz", "restore", "zzz")
