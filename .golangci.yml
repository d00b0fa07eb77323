version: "2"

run:
  build-tags: [deploy, disks, interop, limits, monitoring, netns, readme, soak, torture]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Imports go down the diagram in docs/architecture.md. Each rule keeps a layer out of reach of those below it.
    depguard:
      rules:
        server:
          list-mode: lax
          files:
            - "!$test"
            - "${config-path}/internal/**"
            - "${config-path}/objectstore/**"
            - "${config-path}/snapshot/**"
            - "${config-path}/wal/**"
            - "${config-path}/purge/**"
            - "${config-path}/quorum/**"
          deny:
            - pkg: github.com/paddock-zk/paddock/server
        commands:
          list-mode: lax
          files:
            - "!$test"
            - "${config-path}/server/**"
            - "${config-path}/internal/**"
            - "${config-path}/objectstore/**"
            - "${config-path}/snapshot/**"
            - "${config-path}/wal/**"
            - "${config-path}/purge/**"
            - "${config-path}/quorum/**"
            - "!${config-path}/internal/cli/**"
          deny:
            - pkg: github.com/paddock-zk/paddock/internal/cli
        bucket:
          list-mode: lax
          files:
            - "!$test"
            - "${config-path}/internal/config/**"
            - "${config-path}/internal/tree/**"
            - "${config-path}/purge/**"
            - "${config-path}/quorum/**"
            - "${config-path}/internal/security/**"
            - "${config-path}/objectstore/**"
            - "${config-path}/snapshot/**"
            - "${config-path}/wal/**"
            - "${config-path}/internal/base/**"
            - "${config-path}/internal/metrics/**"
            - "${config-path}/internal/vfs/**"
            - "${config-path}/internal/zk/**"
          deny:
            - pkg: github.com/paddock-zk/paddock/internal/bucket
            - pkg: github.com/paddock-zk/paddock/internal/health
            - pkg: github.com/paddock-zk/paddock/internal/ratequota
        tree-and-quorum:
          list-mode: lax
          files:
            - "!$test"
            - "${config-path}/internal/security/**"
            - "${config-path}/objectstore/**"
            - "${config-path}/snapshot/**"
            - "${config-path}/wal/**"
            - "${config-path}/internal/base/**"
            - "${config-path}/internal/metrics/**"
            - "${config-path}/internal/vfs/**"
            - "${config-path}/internal/zk/**"
            - "${config-path}/quorum/ensemble/**"
          allow: [github.com/paddock-zk/paddock/quorum/ensemble]
          deny:
            - pkg: github.com/paddock-zk/paddock/internal/config
            - pkg: github.com/paddock-zk/paddock/internal/tree
            - pkg: github.com/paddock-zk/paddock/purge
            - pkg: github.com/paddock-zk/paddock/quorum
        quorum-knows-no-server-state:
          list-mode: lax
          files:
            - "!$test"
            - "${config-path}/quorum/**"
          deny:
            - pkg: github.com/paddock-zk/paddock/internal/config
            - pkg: github.com/paddock-zk/paddock/internal/tree
        formats:
          list-mode: lax
          files:
            - "!$test"
            - "${config-path}/internal/base/**"
            - "${config-path}/internal/metrics/**"
            - "${config-path}/internal/vfs/**"
            - "${config-path}/internal/zk/**"
            - "${config-path}/quorum/ensemble/**"
            - "!${config-path}/internal/zk/client/**"
          deny:
            - pkg: github.com/paddock-zk/paddock/internal/security
            - pkg: github.com/paddock-zk/paddock/objectstore
            - pkg: github.com/paddock-zk/paddock/snapshot
            - pkg: github.com/paddock-zk/paddock/wal
        records:
          list-mode: lax
          files:
            - "!$test"
            - "${config-path}/internal/base/**"
            - "${config-path}/internal/metrics/**"
            - "${config-path}/internal/vfs/**"
          deny:
            - pkg: github.com/paddock-zk/paddock/internal/zk
            - pkg: github.com/paddock-zk/paddock/quorum
        no-io:
          list-mode: lax
          files:
            - "!$test"
            - "${config-path}/quorum/internal/election/**"
            - "${config-path}/quorum/internal/protocol/**"
            - "${config-path}/quorum/internal/zab/**"
            - "${config-path}/quorum/recovery/**"
          deny:
            - pkg: net
            - pkg: os
            - pkg: sync
            - pkg: context
            - pkg: github.com/paddock-zk/paddock/internal/base/clock
            - pkg: github.com/paddock-zk/paddock/internal/vfs
            - pkg: github.com/paddock-zk/paddock/quorum/internal/transport
    forbidigo:
      forbid:
        - pattern: ^os\.(Open|Create|ReadFile|ReadDir|WriteFile|Remove|Rename|Mkdir|Stat|Lstat|Truncate|Chmod|Link|Symlink|DirFS|CopyFS)
          msg: use internal/vfs, so that tests can fail it and cut its power
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling, comments]
    rules:
      - linters: [forbidigo]
        path-except: ^(server|quorum|wal|snapshot|purge|objectstore/(agestore|dirstore)|internal/(bucket|tree))/|^internal/(config/dynamic|vfs/spool)\.go
      - linters: [forbidigo]
        path: _test\.go

formatters:
  enable: [gofmt]
