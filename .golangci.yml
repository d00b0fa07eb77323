version: "2"

run:
  build-tags: [clickhouse, deploy, disks, interop, limits, monitoring, netns, readme, soak, torture]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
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
