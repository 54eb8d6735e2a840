from jumar.project import Project
from support import quick


def test_the_five_figures_of_a_ledger(repo):
    repo.commit(quick.RED)
    with Project.open(repo.root) as project:
        project.run("Fix a", quick.agent(quick.FIX, quick.BREAK), min_revisions=2)
        project.run("Fix a", quick.agent(quick.KEEP), max_revisions=1)
    found = repo.jumar("stats", "--json").json

    def counts(figure, name):
        return found[figure][name]["total"], found[figure][name]["of"]

    assert counts("preservation", "patches_held_back") == counts("competence", "red_starts_done") == (1, 2)
    assert counts("certification", "checkpoints_certified") == (1, 1)
    assert counts("liveness", "runs_admitted") == (1, 2)
    assert (found["cost"]["calls"], found["cost"]["tokens"]) == (3, None)
    assert found["preservation"]["right_states_lost"] is found["certification"]["completions_right"] is None
    assert repo.jumar("stats").out.count("unknown") == 5


def test_stats_says_which_runs_it_counts(repo):
    repo.commit(quick.RED)
    repo.jumar("verify")
    assert "count only `jumar run" in repo.jumar("stats").out
