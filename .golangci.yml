version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable: [depguard, errorlint, bodyclose, copyloopvar, misspell, nolintlint, unconvert, wastedassign]
  settings:
    errcheck:
      # Nothing useful can be done when these fail; a file that was written is checked where it is written.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        fyne-only-in-ui:
          files: ["$all", "!**/ui/**", "!**/bench/**"]
          deny:
            - {pkg: fyne.io, desc: only ui imports Fyne}
        library:
          files: ["**/transport/**", "**/lobby/**", "**/sync/**", "**/internal/netio/**", "**/internal/directory/**"]
          deny:
            - {pkg: github.com/spf13/cobra, desc: a game that imports the library compiles no cobra}
            - {pkg: github.com/muster/muster/app, desc: the library does not know the app}
            - {pkg: github.com/muster/muster/app/cli, desc: the library does not know the app}
            - {pkg: github.com/muster/muster/app/share, desc: the library does not know the app}
            - {pkg: github.com/muster/muster/ui, desc: the library does not know the app}
        no-server-in-library:
          files: ["**/transport/**", "**/lobby/**", "**/sync/**", "**/internal/netio/**", "**/internal/directory/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/server, desc: a game compiles no Valkey or Prometheus}
            - {pkg: github.com/muster/muster/app/skirmish, desc: the library does not know the demo}
            - {pkg: github.com/valkey-io, desc: a game compiles no Valkey}
            - {pkg: github.com/prometheus, desc: a game compiles no Prometheus}
        transport:
          files: ["**/transport/**", "**/internal/netio/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/lobby, desc: transport lies below lobby}
            - {pkg: github.com/muster/muster/sync, desc: transport lies below sync}
            - {pkg: github.com/muster/muster/internal/directory, desc: lobby carries signals; transport only makes them}
        lobby:
          files: ["**/lobby/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/sync, desc: lobby and sync do not know each other}
        sync:
          files: ["**/sync/**", "**/app/skirmish/**", "**/app/share/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/lobby, desc: these are handed a live mesh and do not know the lobby}
        directory:
          list-mode: strict
          files: ["**/internal/directory/**", "!$test"]
          allow: [$gostd]
        examples:
          files: ["**/examples/**"]
          deny:
            - {pkg: github.com/muster/muster/internal, desc: examples use the public packages alone}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
