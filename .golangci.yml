version: "2"
run:
  build-tags: [games]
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
        # The floors, from the top: ui, app, server, game, lobby and sync, transport, internal. Each imports only
        # those below it. Tests may reach up, for a server or a demo game to test against.
        fyne-only-in-ui:
          files: ["$all", "!${base-path}/ui/**", "!${base-path}/bench/**"]
          deny:
            - {pkg: fyne.io, desc: only ui imports Fyne}
        below-ui:
          files: ["${base-path}/app/**", "${base-path}/server/**", "${base-path}/game/**", "${base-path}/lobby/**", "${base-path}/sync/**", "${base-path}/transport/**", "${base-path}/internal/**"]
          deny:
            - {pkg: github.com/muster/muster/ui, desc: the window is the top floor}
        below-app:
          files: ["${base-path}/server/**", "${base-path}/game/**", "${base-path}/lobby/**", "${base-path}/sync/**", "${base-path}/transport/**", "${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/app, desc: the library and the server do not know the app}
            - {pkg: github.com/spf13/cobra, desc: a game compiles no cobra}
        no-server:
          files: ["${base-path}/ui/**", "${base-path}/app/**", "${base-path}/game/**", "${base-path}/lobby/**", "${base-path}/sync/**", "${base-path}/transport/**", "${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/server, desc: only musterd compiles the server}
            - {pkg: github.com/valkey-io, desc: a game compiles no Valkey}
            - {pkg: github.com/prometheus, desc: a game compiles no Prometheus}
        below-game:
          files: ["${base-path}/server/**", "${base-path}/lobby/**", "${base-path}/sync/**", "${base-path}/transport/**", "${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/game, desc: game lies above lobby and sync}
        no-lobby:
          files: ["${base-path}/server/**", "${base-path}/sync/**", "${base-path}/transport/**", "${base-path}/internal/**", "${base-path}/app/skirmish/**", "${base-path}/app/share/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/lobby, desc: these are handed a live mesh and do not know the lobby}
        no-sync:
          files: ["${base-path}/server/**", "${base-path}/lobby/**", "${base-path}/transport/**", "${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/sync, desc: lobby and sync do not know each other}
        below-transport:
          files: ["${base-path}/internal/**", "!${base-path}/internal/lab/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/transport, desc: internal is the bottom floor}
        no-directory:
          files: ["${base-path}/transport/**", "${base-path}/sync/**", "${base-path}/game/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/internal/directory, desc: lobby carries signals; transport only makes them}
        no-lab:
          files: ["${base-path}/ui/**", "${base-path}/app/**", "${base-path}/server/**", "${base-path}/game/**", "${base-path}/lobby/**", "${base-path}/sync/**", "${base-path}/transport/**", "!${base-path}/transport/simnet/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/internal/lab, desc: test rigs are for tests}
        examples:
          files: ["${base-path}/examples/**"]
          deny:
            - {pkg: github.com/muster/muster/internal, desc: examples use the public packages alone}
            - {pkg: github.com/muster/muster/app, desc: the app promises no API}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
