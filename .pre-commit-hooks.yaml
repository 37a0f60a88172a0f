# An edit to a requirement or a guard breaks lines in other files, so each hook checks the whole
# project whenever such a file is committed.

- id: dslcheck
  name: dslcheck
  description: Check CuTe DSL kernels against every release that their requirements allow.
  entry: dslcheck check
  language: python
  files: &files '(\.(py|ipynb|cu|cuh|toml|lock)|(^|/)(requirements|constraints).*\.(txt|in)|requirements\.txt|(env|conda)[^/]*\.ya?ml|Pipfile|setup\.cfg|dslcheck-baseline\.json)$'
  pass_filenames: false

- id: dslcheck-installed
  name: dslcheck
  description: The same, with the dslcheck on PATH. Nothing is built.
  entry: dslcheck check
  language: system
  files: *files
  pass_filenames: false
