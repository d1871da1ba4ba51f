name: tutti
arch: ${ARCH}
version: ${VERSION}
section: science
maintainer: The tutti project
description: One mpirun for every MPI
license: BSD-3-Clause
contents:
  - {src: build/stage/bin/tutti, dst: /usr/bin/tutti}
  - {src: build/stage/share/doc/tutti, dst: /usr/share/doc/tutti, type: tree}
  - {src: build/stage/share/man/man1/tutti.1.gz, dst: /usr/share/man/man1/tutti.1.gz}
  - {src: build/stage/share/bash-completion/completions/tutti, dst: /usr/share/bash-completion/completions/tutti}
  - {src: build/stage/share/fish/vendor_completions.d/tutti.fish, dst: /usr/share/fish/vendor_completions.d/tutti.fish}
  - {src: build/stage/share/zsh/site-functions/_tutti, dst: /usr/share/zsh/vendor-completions/_tutti, packager: deb}
  - {src: build/stage/share/zsh/site-functions/_tutti, dst: /usr/share/zsh/site-functions/_tutti, packager: rpm}
overrides:
  deb: {recommends: [libhwloc15, libpmix2]}
  rpm: {recommends: [hwloc-libs, pmix]}
