"""The studies on repair tasks: revisions, evidence and verifiers."""
