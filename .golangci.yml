version: "2"
run:
  build-tags: [servers]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, exhaustive, misspell, nolintlint, revive, unconvert, usestdlibvars]
  settings:
    # A switch over Iceberg's types lists them all, even if it has a default, so that a new type fails here.
    # One that singles out a few on purpose is marked //exhaustive:ignore.
    exhaustive:
      # Every type but change.Kind. Go's patterns have no "not".
      ignore-enum-types: '([^d]|[^n]d|[^i]nd|[^K]ind|[^.]Kind|[^e]\.Kind|[^g]e\.Kind)$'
      default-signifies-exhaustive: false
    misspell:
      ignore-rules: [ect] # one of Java's short names for time zones
    # Imports point one way: each folder uses only those below it in docs/architecture.md. Tests may use any.
    depguard:
      rules:
        server:
          files: ["${base-path}/server/**", "!$test"]
          list-mode: lax
          deny: &project [{pkg: github.com/feedd/feedd/, desc: it lies above this folder}]
          allow: [github.com/feedd/feedd/server, github.com/feedd/feedd/emitter, github.com/feedd/feedd/sinks, github.com/feedd/feedd/delivery, github.com/feedd/feedd/feed, github.com/feedd/feedd/verify, github.com/feedd/feedd/watcher, github.com/feedd/feedd/differ, github.com/feedd/feedd/table, github.com/feedd/feedd/checkpoint, github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
        emitter:
          files: ["${base-path}/emitter/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/emitter, github.com/feedd/feedd/delivery, github.com/feedd/feedd/feed, github.com/feedd/feedd/verify, github.com/feedd/feedd/watcher, github.com/feedd/feedd/differ, github.com/feedd/feedd/table, github.com/feedd/feedd/checkpoint, github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
        sinks:
          files: ["${base-path}/sinks/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/sinks, github.com/feedd/feedd/delivery, github.com/feedd/feedd/feed, github.com/feedd/feedd/verify, github.com/feedd/feedd/watcher, github.com/feedd/feedd/differ, github.com/feedd/feedd/table, github.com/feedd/feedd/checkpoint, github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
        delivery:
          files: ["${base-path}/delivery/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/delivery, github.com/feedd/feedd/feed, github.com/feedd/feedd/verify, github.com/feedd/feedd/watcher, github.com/feedd/feedd/differ, github.com/feedd/feedd/table, github.com/feedd/feedd/checkpoint, github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
        feed:
          files: ["${base-path}/feed/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/feed, github.com/feedd/feedd/verify, github.com/feedd/feedd/watcher, github.com/feedd/feedd/differ, github.com/feedd/feedd/table, github.com/feedd/feedd/checkpoint, github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
        verify:
          files: ["${base-path}/verify/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/verify, github.com/feedd/feedd/watcher, github.com/feedd/feedd/differ, github.com/feedd/feedd/table, github.com/feedd/feedd/checkpoint, github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
        watcher:
          files: ["${base-path}/watcher/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/watcher, github.com/feedd/feedd/table, github.com/feedd/feedd/checkpoint, github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
        differ:
          files: ["${base-path}/differ/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/differ, github.com/feedd/feedd/table, github.com/feedd/feedd/checkpoint, github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
        table:
          files: ["${base-path}/table/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/table, github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
        checkpoint:
          files: ["${base-path}/checkpoint/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/checkpoint, github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
        change:
          files: ["${base-path}/change/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/change]
        client:
          files: ["${base-path}/client/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [github.com/feedd/feedd/client, github.com/feedd/feedd/internal, github.com/feedd/feedd/change, github.com/feedd/feedd/proto]
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - {linters: [exhaustive], path: '^testkit/|_test\.go$'}
formatters:
  enable: [gofmt, goimports]
