version: "2"

run:
  timeout: 10m

linters:
  default: standard
  # Length and complexity checks stay off: they reward splitting a function
  # whose steps must be read in order.
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - testifylint
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: early-return
        - name: error-return
        - name: error-strings
        - name: exported
          arguments: [disable-stuttering-check]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unreachable-code
    testifylint:
      disable:
        - require-error # a test may go on after one wrong error
        - float-compare # exact results are the point here
    depguard:
      # Imports point one way: service, pipeline, store, core, base. Each folder may
      # import the parts of rollupd that its rule allows, and no other.
      rules:
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          allow: [&base github.com/rollupd/rollupd/internal/base]
          deny: [&upward { pkg: github.com/rollupd/rollupd, desc: imports point one way; see docs/architecture.md }]
        core:
          list-mode: lax
          files: ["**/internal/core/**", "!$test"]
          allow: [*base, &core github.com/rollupd/rollupd/internal/core, &wire github.com/rollupd/rollupd/sdk/wire]
          deny:
            - *upward
            - { pkg: github.com/redis, desc: core does no I/O }
            - { pkg: database/sql, desc: core does no I/O }
        store:
          list-mode: lax
          files: ["**/internal/store/**", "**/scripts/*.go", "!**/sqltest/*.go", "!$test"]
          allow: [*base, *core, *wire, &store github.com/rollupd/rollupd/internal/store]
          deny: [*upward]
        pipeline:
          list-mode: lax
          files: ["**/internal/pipeline/**", "!$test"]
          allow: [*base, *core, *wire, *store, &scripts github.com/rollupd/rollupd/scripts, &pipeline github.com/rollupd/rollupd/internal/pipeline]
          deny: [*upward]
        service:
          list-mode: lax
          files: ["**/internal/service/**", "**/{api,reconcile,worker}/*.go", "!**/testdata/**", "!$test"]
          allow: [*base, *core, *wire, *store, *scripts, *pipeline, github.com/rollupd/rollupd/internal/service]
          deny: [*upward]
        client:
          list-mode: lax
          files: ["**/internal/client/**", "!$test"]
          allow: [*base, *core, github.com/rollupd/rollupd/sdk, github.com/rollupd/rollupd/internal/client]
          deny: [*upward]
        sdk:
          list-mode: strict
          files:
            - "**/sdk/{client,wire}/*.go"
            - "!$test"
          allow:
            - $gostd
            - github.com/cenkalti/backoff
            - github.com/google/uuid
            - github.com/rollupd/rollupd/sdk
        black-box:
          list-mode: lax
          files: ["**/test/{bench,chaos,harness,readme,reference,system,testenv,upgrade}/*.go"]
          deny:
            - { pkg: github.com/rollupd/rollupd/internal, desc: whole-system tests see only what users see }

  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/rollupd/rollupd

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
