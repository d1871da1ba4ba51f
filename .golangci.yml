version: "2"
run:
  build-tags: [runtimes]
linters:
  default: standard
  enable: [copyloopvar, errorlint, funlen, gocritic, misspell, nilerr, nolintlint, revive, unconvert]
  settings:
    errcheck:
      # Nothing is lost when closing what was only read, or when a message to a dead terminal fails.
      exclude-functions: [(*os.File).Close, (*debug/elf.File).Close, (io.Closer).Close, (net.Conn).Close, (net.Listener).Close, golang.org/x/sys/unix.Close]
    funlen:
      lines: 80
      statements: -1
    misspell:
      ignore-rules: [thrid] # a key of PMI-2
  exclusions:
    rules:
      # The end-to-end tests import their harness with a dot, since nearly each of their lines uses it.
      - path: ^test/.*_test\.go$
        text: dot-imports
        source: tutti/test/harness
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
