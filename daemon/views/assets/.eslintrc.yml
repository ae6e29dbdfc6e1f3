# The build joins these files into one script. Each says what it takes from the others and gives.
root: true
extends: eslint:recommended
env: { browser: true, es2020: true }
parserOptions: { ecmaVersion: 2020, sourceType: script }
rules:
  curly: [error, multi-line]
  eqeqeq: error
  indent: [error, 2]
  max-len: [error, 124]
  no-eval: error
  no-shadow: error
  no-var: error
  prefer-const: error
  quotes: [error, double]
  semi: error
  # Names come from any user's programs, and must never be parsed as markup.
  no-restricted-properties:
    - error
    - { property: innerHTML }
    - { property: outerHTML }
    - { property: insertAdjacentHTML }
    - { object: document, property: write }
