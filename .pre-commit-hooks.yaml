- id: jumar
  name: jumar verify
  description: Judge the staged tree by the checks and the test suite of HEAD.
  entry: jumar verify --staged
  # With `python`, pre-commit's own environment would come first on PATH, and the checks would run in it.
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
