"""Checks in a browser that a page's text meets WCAG AA contrast."""

from pathlib import Path

_FAINT_TEXT = Path(__file__).with_suffix(".js").read_text()


def assert_readable(page):
    """Asserts that all visible text on the page meets WCAG AA, in the light and the dark theme."""
    page.wait_for_load_state()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        faint = page.evaluate(_FAINT_TEXT)
        assert not faint, f"Too faint in the {scheme} theme: {faint}"
