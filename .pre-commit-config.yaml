# The tools are the ones that scripts/test.py installs.
repos:
  - repo: local
    hooks:
      - { id: check, name: ruff check, entry: .venv/bin/ruff check --fix, language: system, types: [python] }
      - { id: format, name: ruff format, entry: .venv/bin/ruff format, language: system, types: [python] }
      - { id: imports, name: import-linter, entry: .venv/bin/lint-imports, language: system, pass_filenames: false }
