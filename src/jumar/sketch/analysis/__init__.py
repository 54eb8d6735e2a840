"""Commands that measure a sketch: `audit`, `curate`, `holes` and `regenerate`."""
