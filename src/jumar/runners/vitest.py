"""Vitest. It writes the same JSON report as Jest, so the two share a probe."""

from jumar.runners import node


class Vitest(node.PackageRunner):
    name = command = "vitest"
    arguments = "run"
    watch_options = {"vitest": r"(watch|dev|-w|--ui)\b"}
    probes = node.probe_files("for-jest.cjs")
    config_files = f"vitest{node.CONFIG_ENDING}"
    config_tables = {"package.json": "vitest"}
    config_variables = "VITEST"
    test_mode_checks = dict.fromkeys(node.SUFFIXES, r"\b(env\.VITEST|typeof vi\b)")
    cache_entries = (".vite", ".vite-temp", ".vitest")
