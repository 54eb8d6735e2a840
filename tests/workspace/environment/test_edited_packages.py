"""An agent's edits to the installed dependencies are dropped, and can be named."""

import pytest

from support.environments import opened, say
from support.sandboxes import every_sandbox


@every_sandbox
def test_edits_to_a_folder_of_dependencies_are_listed_and_do_not_last(repo, sandbox, tmp_path):
    if sandbox.can_overlay and not sandbox.can_record_writes(tmp_path):
        pytest.skip("this file system cannot hold an overlay's writes")
    repo.commit({".gitignore": "node_modules"})
    repo.write({f"node_modules/a/{name}.js": "1" for name in ("edited", "removed", "read")})
    with opened(repo, sandbox, for_agent=True) as environment:
        say(environment, "cd node_modules; echo 2 > a/edited.js; rm a/removed.js; cat a/read.js")
        say(environment, "cd node_modules; mkdir .cache; touch .cache/a a/new.js")
    expected = [f"node_modules/a/{name}.js" for name in ("edited", "new", "removed")]
    assert sorted(environment.edited_packages) == expected
    with opened(repo, sandbox, for_agent=True) as environment:
        assert say(environment, "cat node_modules/a/*") == "111"
    assert not environment.edited_packages
