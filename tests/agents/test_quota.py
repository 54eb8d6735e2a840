"""`--wait-for-quota` covers every model of a run."""

from jumar.config import AgentSettings, ModelSettings
from jumar.sketch import Roles
from support import evolution
from support.model_server import QUOTA_SPENT, ModelServer
from support.sketches import FeesProject


def test_a_sketchs_models_wait_as_the_developer_does_unless_they_have_a_limit(tmp_path):
    config = '[reviewer]\nmodel = "a"\n[oracle]\nmodel = "b"\nwait_for_quota = 5\n'
    context = FeesProject.create(tmp_path, {"jumar.toml": config}).context
    roles = Roles(developer=AgentSettings(wait_for_quota=60), runtime=ModelSettings(model="c"))
    waits = [context.settings(role, roles).wait_for_quota for role in ("reviewer", "oracle", "runtime")]
    assert waits == [60, 5, 60]
    assert context.settings("reviewer").wait_for_quota is None


def test_a_resumed_evolution_waits_for_its_solver(tmp_path):
    project = evolution.project_in(tmp_path / "project")
    with project, ModelServer(lambda call: QUOTA_SPENT) as server:
        stopped, _ = project.evolve(server, limit=2)
        assert stopped.reason.code == "quota-spent"
        refusals = [QUOTA_SPENT]
        server.script = lambda call: refusals.pop() if refusals else evolution.solver(call)
        result = project.resume(stopped.run, agent=AgentSettings(wait_for_quota=10))
    assert (result.verdict, refusals) == ("admitted", [])
