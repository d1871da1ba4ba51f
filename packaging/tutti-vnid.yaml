name: tutti-vnid
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The tutti project
description: Slingshot services for tutti's jobs outside Slurm
license: BSD-3-Clause
contents:
  - {src: build/tutti-vnid, dst: /usr/sbin/tutti-vnid}
  - {src: packaging/tutti-vnid.service, dst: /usr/lib/systemd/system/tutti-vnid.service}
  - {src: LICENSE, dst: /usr/share/doc/tutti-vnid/LICENSE}
  - {src: build/tutti-vnid.NOTICES, dst: /usr/share/doc/tutti-vnid/NOTICES}
