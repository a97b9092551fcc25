version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [mosquitto, stichting] # names
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
    # Imports go one way, cmd > server > sqlfront > engine > storage, and no
    # package imports its parent.
    depguard:
      rules:
        product:
          files: ["!$test", "!${base-path}/tests/**"]
          deny:
            - { pkg: tocsin/tests, desc: the product does not import its tests }
        server:
          files: ["${base-path}/server/**"]
          deny:
            - { pkg: tocsin/cmd, desc: imports go one way }
        sqlfront:
          files: ["${base-path}/sqlfront/**"]
          deny:
            - { pkg: tocsin/cmd, desc: imports go one way }
            - { pkg: tocsin/server, desc: imports go one way }
        engine:
          files: ["${base-path}/engine/**"]
          deny:
            - { pkg: tocsin/cmd, desc: imports go one way }
            - { pkg: tocsin/server, desc: imports go one way }
            - { pkg: tocsin/sqlfront, desc: imports go one way }
        storage:
          files: ["${base-path}/storage/**"]
          deny:
            - { pkg: tocsin/cmd, desc: imports go one way }
            - { pkg: tocsin/server, desc: imports go one way }
            - { pkg: tocsin/sqlfront, desc: imports go one way }
            - { pkg: tocsin/engine, desc: imports go one way }
        below-sqlfront:
          files: ["${base-path}/sqlfront/*/**"]
          deny:
            - { pkg: tocsin/sqlfront$, desc: a package never imports its parent }
        below-engine:
          files: ["${base-path}/engine/*/**", "!$test"] # a test may open a whole database
          deny:
            - { pkg: tocsin/engine$, desc: a package never imports its parent }
        pure:
          files:
            - "${base-path}/engine/{aggregate,anomaly,axis,calendar,clauses,crosssection,detect,detectcall,expr,grid}/**"
            - "${base-path}/engine/{keystate,latest,lookup,output,overtime,pivot,spec,timeseries,where,window}/**"
            - "!$test"
          deny:
            - { pkg: tocsin/storage$, desc: engines do no I/O }
            - { pkg: os$, desc: engines do no I/O }
        below-storage:
          files: ["${base-path}/storage/*/**"]
          deny:
            - { pkg: tocsin/storage$, desc: a package never imports its parent }

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
