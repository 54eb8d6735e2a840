"""Compares what the changed functions do on two trees, from recorded calls."""
