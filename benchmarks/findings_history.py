"""How often a finding holds a project's own commits, and how long the search takes.

python benchmarks/findings_history.py PROJECTS.json --out RESULTS.jsonl [--only TEXT]... [--limit N]

PROJECTS.json lists {"path": a checkout whose check works, "check": a command, "commits": N}, and optionally
"newest" (a commit, by default HEAD) and "copy" (ignored files that the check needs). Each of the last N
first-parent commits is replayed on its parent, with its message as the goal. Its id is FOLDER@COMMIT.
Findings are looked for whenever the check passes, whether or not the suite has changed.
"""

from findings_replay import git, main


def commits(projects, folder):
    for project in projects:
        path = (folder / project["path"]).resolve()
        newest = project.get("newest", "HEAD")
        listing = git(path, "rev-list", "--first-parent", "--parents", f"-{project['commits']}", newest)
        for commit, parent, *_ in (line.split() for line in listing.splitlines() if " " in line):
            yield project | {
                "id": f"{path.name}@{commit[:10]}",
                "path": path,
                "commit": commit,
                "parent": parent,
                "goal": git(path, "log", "-1", "--format=%B", commit).strip(),
                "diff": git(path, "diff-tree", "-p", "--binary", parent, commit),
            }


if __name__ == "__main__":
    main(__doc__, "commits", commits)
