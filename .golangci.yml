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
    # Imports run one way: cmd > web > handlers > jobs and views > db > the rule packages.
    # depguard matches by prefix, and the longest match wins. A $ ends a name.
    depguard:
      rules:
        rules:
          files: ["**/internal/{fault,display,input,selector,account,fleet,notice,vpc,eks/ekstypes}/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - golang.org/x/text
            - k8s.io/apimachinery/pkg/labels
            - k8s.io/apimachinery/pkg/util/validation
            - slipway/internal/account
            - slipway/internal/display
            - slipway/internal/fault
            - slipway/internal/fleet
            - slipway/internal/input
            - slipway/internal/selector
        rules-do-no-io:
          files: ["**/internal/{fault,display,input,selector,account,fleet,notice,vpc,eks/ekstypes}/*.go", "!$test"]
          deny: [{ pkg: os, desc: rules do no I/O }, { pkg: net/http, desc: rules do no I/O }, { pkg: database, desc: rules do no I/O }]
        adapters:
          files: ["**/internal/**", "!**/internal/e2e/**", "!**/internal/demo/**"]
          deny:
            - { pkg: slipway/cmd, desc: adapters know no top-level package }
            - { pkg: slipway/db, desc: adapters know no top-level package }
            - { pkg: slipway/handlers, desc: adapters know no top-level package }
            - { pkg: slipway/jobs, desc: adapters know no top-level package }
            - { pkg: slipway/static, desc: adapters know no top-level package }
            - { pkg: slipway/views, desc: adapters know no top-level package }
            - { pkg: slipway/web, desc: adapters know no top-level package }
        drivers:
          files: ["!**/cmd/slipway/wiring/*.go", "!**/internal/{eksa,demo,e2e}/**", "!$test"]
          deny:
            - { pkg: slipway/internal/capi, desc: only the wiring lists the drivers }
            - { pkg: slipway/internal/eks$, desc: only the wiring lists the drivers }
            - { pkg: slipway/internal/eksa, desc: only the wiring lists the drivers }
        core:
          files: ["**/{db,jobs,web}/**", "**/internal/{fleet,kube,capi,preflight,diagnose}/*.go", "!$test"]
          deny:
            - { pkg: slipway/internal/eks/ekstypes, desc: the core knows no kind of cluster }
            - { pkg: slipway/internal/aws, desc: the core knows no kind of cluster }
            - { pkg: github.com/aws, desc: the core knows no kind of cluster }
        upper-layers:
          files: ["**/{db,jobs,views,handlers,web}/**", "!$test"]
          list-mode: lax
          allow:
            - slipway/internal/account
            - slipway/internal/auth
            - slipway/internal/calls
            - slipway/internal/display
            - slipway/internal/eks/ekstypes
            - slipway/internal/fault
            - slipway/internal/fleet
            - slipway/internal/input
            - slipway/internal/notice
            - slipway/internal/safely
            - slipway/internal/selector
            - slipway/internal/vpc
          deny:
            - { pkg: slipway/cmd, desc: imports run one way }
            - { pkg: slipway/internal, desc: "jobs declares interfaces, and the wiring plugs the adapters in" }
        handlers:
          files: ["**/{db,jobs,views,handlers}/**", "!$test"]
          deny: [{ pkg: slipway/web, desc: imports run one way }]
        db-and-jobs:
          files: ["**/{db,jobs}/**", "!$test"]
          deny: [{ pkg: slipway/handlers, desc: imports run one way }, { pkg: slipway/views, desc: imports run one way }]
        services:
          files: ["**/{db,jobs}/**", "!$test"]
          deny: [{ pkg: slipway/jobs/, desc: a service knows another only by an interface }]
        views:
          files: ["**/views/*.go", "!$test"]
          deny:
            - { pkg: slipway/db, desc: "values in, HTML out" }
            - { pkg: slipway/handlers, desc: "values in, HTML out" }
            - { pkg: slipway/jobs, desc: "values in, HTML out" }
        templates:
          files: ["!**/internal/e2e/**", "!$test"]
          deny:
            - { pkg: text/template, desc: "it stops the linker from dropping unused methods, which nearly doubles the binary; use templ" }
            - { pkg: html/template, desc: "it stops the linker from dropping unused methods, which nearly doubles the binary; use templ" }
        sandbox:
          files: ["!**/cmd/slipway/*.go", "!**/internal/{sandbox,demo,e2e}/**", "!$test"]
          deny:
            - { pkg: slipway/internal/sandbox, desc: only the demo and tests know of the simulators }
            - { pkg: slipway/internal/demo, desc: only the demo and tests know of the simulators }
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
