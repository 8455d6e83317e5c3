# The tools come from the project's own environment, so they match those of .ci/run.
repos:
  - repo: local
    hooks:
      - { id: ruff-check, name: ruff check, entry: ruff check --fix, language: system, types_or: [python, pyi] }
      - { id: ruff-format, name: ruff format, entry: ruff format, language: system, types_or: [python, pyi] }
      - { id: mypy, name: mypy, entry: mypy, language: system, files: ^src/, pass_filenames: false }
      - { id: imports, name: import rules, entry: lint-imports, language: system, files: ^src/, pass_filenames: false }
