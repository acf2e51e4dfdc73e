version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - (*github.com/docent-go/docent/framework.Hold).Release # reports a loss that the context already has
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-return
        - name: error-naming
        - name: indent-error-flow
        - name: receiver-naming
        - name: var-naming
    # Imports point down the table in docs/architecture.md, and only the driver imports zk.
    depguard:
      rules:
        driver-only:
          files: ["!$test", "!**/internal/driver/**", "!**/bench/**", "!**/test/**"]
          deny:
            - pkg: github.com/go-zookeeper/zk
              desc: only internal/driver imports it
        api-only:
          files: ["!$test", "!**/examples/**", "!**/bench/**", "!**/test/**"]
          deny:
            - pkg: go.opentelemetry.io/otel/sdk
              desc: the library depends on the OpenTelemetry API alone
        examples:
          files: ["**/examples/**", "!$test"]
          deny:
            - pkg: github.com/docent-go/docent/internal
              desc: examples must work when copied out
        recipes:
          files: ["**/recipes/**/*.go", "!$test"]
          deny:
            - pkg: github.com/docent-go/docent/zktest
            - pkg: github.com/docent-go/docent/internal/driver
            - pkg: github.com/docent-go/docent/internal/wire
            - pkg: github.com/docent-go/docent/internal/testserver
        framework:
          files: ["**/framework/*.go", "!$test"]
          deny:
            - pkg: github.com/docent-go/docent/zktest
            - pkg: github.com/docent-go/docent/recipes
            - pkg: github.com/docent-go/docent/internal/testserver
        foundations:
          list-mode: lax
          files: ["**/retry/*.go", "**/codec/*.go", "**/internal/telemetry/*.go", "**/internal/driver/*.go", "**/internal/wire/*.go", "!$test"]
          allow: [github.com/docent-go/docent/internal/wire]
          deny:
            - pkg: github.com/docent-go/docent
        testserver:
          list-mode: lax
          files: ["**/internal/testserver/**", "!$test"]
          allow: [github.com/docent-go/docent/internal/wire, github.com/docent-go/docent/internal/testserver]
          deny:
            - pkg: github.com/docent-go/docent
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
