"""Jest."""

from jumar.runners import node


class Jest(node.PackageRunner):
    name = command = "jest"
    watch_options = {"jest": "--watchAll(=true)?(?= |$)"}
    no_test_options = ("--listTests",)
    probes = node.probe_files("for-jest.cjs", "jest-filter.cjs", "jest-bail-reporter.cjs")
    config_files = f"jest{node.CONFIG_ENDING}"
    config_tables = {"package.json": "jest"}
    config_variables = "JEST"
    test_mode_checks = dict.fromkeys(node.SUFFIXES, r"\b(JEST_WORKER_ID|typeof jest\b)")
