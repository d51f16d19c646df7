version: "2"

run:
  build-tags: [e2e]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [slipway]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gosec:
      # Their taint analysis answers differently from run to run. One middleware limits every body,
      # paths come only from the operator's flags, and templ escapes every page.
      excludes: [G120, G703, G705]
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run one way: cmd > web > handlers > jobs and views > db > internal/fleet.
    depguard:
      rules:
        fleet:
          files: ["**/internal/fleet/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, k8s.io/apimachinery/pkg/labels, k8s.io/apimachinery/pkg/util/validation]
        adapters:
          files: ["**/internal/**", "!**/internal/e2e/**"]
          deny:
            - { pkg: slipway/db, desc: adapters know no top-level package }
            - { pkg: slipway/jobs, desc: adapters know no top-level package }
            - { pkg: slipway/views, desc: adapters know no top-level package }
            - { pkg: slipway/handlers, desc: adapters know no top-level package }
            - { pkg: slipway/web, desc: adapters know no top-level package }
            - { pkg: slipway/static, desc: adapters know no top-level package }
        db:
          files: ["**/db/*.go", "!$test"]
          list-mode: lax
          allow: [slipway/internal/fleet]
          deny: [{ pkg: slipway, desc: db knows only fleet }]
        jobs:
          files: ["**/jobs/*.go", "!$test"]
          list-mode: lax
          allow: [slipway/db, slipway/internal/fleet, slipway/internal/auth, slipway/internal/safely]
          deny: [{ pkg: slipway, desc: "jobs declares interfaces, and cmd plugs the adapters in" }]
        views:
          files: ["**/views/*.go", "!$test"]
          list-mode: lax
          allow: [slipway/static, slipway/internal/fleet]
          deny: [{ pkg: slipway, desc: "values in, HTML out" }]
        handlers:
          files: ["**/handlers/**", "!$test"]
          list-mode: lax
          allow: [slipway/handlers, slipway/jobs, slipway/views, slipway/db, slipway/internal/fleet, slipway/internal/auth]
          deny: [{ pkg: slipway, desc: no page calls a cluster }]
        web:
          files: ["**/web/**", "!$test"]
          list-mode: lax
          allow: [slipway/handlers, slipway/jobs, slipway/static, slipway/db, slipway/internal/fleet, slipway/internal/auth, slipway/internal/calls]
          deny: [{ pkg: slipway, desc: no page calls a cluster }]
        sandbox:
          files: ["!**/cmd/**", "!**/internal/sandbox/**", "!**/internal/e2e/**", "!$test"]
          deny: [{ pkg: slipway/internal/sandbox, desc: only cmd and tests may know of the simulation }]
  exclusions:
    generated: strict
    presets: [std-error-handling, common-false-positives]
    rules:
      # Tests hold dummy credentials, run the programs that they built, and seed their randomness.
      - path: _test\.go|internal/e2e/
        linters: [gosec]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
