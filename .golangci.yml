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
      # Imports point one way:
      # cmd -> api, worker, reconcile -> services -> stores -> pure packages.
      rules:
        pure:
          list-mode: lax
          files:
            - "**/internal/{batch,block,calendar,decimal,event,fault,idtable,pace,packed,series,spelling,stats,transform}/*.go"
            - "!$test"
          allow:
            - github.com/rollupd/rollupd/internal/batch
            - github.com/rollupd/rollupd/internal/block
            - github.com/rollupd/rollupd/internal/calendar
            - github.com/rollupd/rollupd/internal/decimal
            - github.com/rollupd/rollupd/internal/event
            - github.com/rollupd/rollupd/internal/fault
            - github.com/rollupd/rollupd/internal/idtable
            - github.com/rollupd/rollupd/internal/pace
            - github.com/rollupd/rollupd/internal/packed
            - github.com/rollupd/rollupd/internal/series
            - github.com/rollupd/rollupd/internal/spelling
            - github.com/rollupd/rollupd/internal/stats
            - github.com/rollupd/rollupd/internal/transform
            - github.com/rollupd/rollupd/sdk/wire
          deny:
            - { pkg: github.com/rollupd/rollupd, desc: a pure package imports only pure packages }
            - { pkg: github.com/redis, desc: a pure package does no I/O }
            - { pkg: database/sql, desc: a pure package does no I/O }
        stores:
          files:
            - "**/internal/{embedded,journal,outage,plugin,redisconn,redisstore,sqldb,sqlstore,tabular}/*.go"
            - "**/scripts/*.go"
            - "!$test"
          deny:
            - { pkg: github.com/rollupd/rollupd/internal/amend, desc: &service a store imports no service }
            - { pkg: github.com/rollupd/rollupd/internal/audit, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/auth, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/catalog, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/checkpoint, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/forward, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/importer, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/ingest, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/ledger, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/notify, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/query, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/restore, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/statement, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/status, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/watch, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/nodes, desc: *service }
            - { pkg: github.com/rollupd/rollupd/internal/define, desc: *service }
        roles:
          files:
            - "**/{api,internal,reconcile,scripts,worker}/**"
            - "!$test"
          deny:
            - { pkg: github.com/rollupd/rollupd/api, desc: &role only cmd imports a role }
            - { pkg: github.com/rollupd/rollupd/reconcile, desc: *role }
            - { pkg: github.com/rollupd/rollupd/worker, desc: *role }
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
          files:
            - "**/internal/testenv/*.go"
            - "**/test/{bench,chaos,harness,readme,reference,system,upgrade}/*.go"
          allow:
            - github.com/rollupd/rollupd/internal/testenv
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
