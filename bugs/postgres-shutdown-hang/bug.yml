---
format: 1
title: PostgreSQL's fast shutdown hangs while autoprewarm starts its workers
url: https://git.postgresql.org/gitweb/?p=postgresql.git;a=commit;h=7519bd16d1
platforms: [el7]
arches: [x86_64]
user: nobody
timeout: 60
budget: 2400 # the search of the fix can take a quarter of an hour

env:
  PGDATA: $CRASHLOOP_DIR/data
  PGHOST: $CRASHLOOP_DIR
  PGPORT: $CRASHLOOP_PORT

builds:
  affected:
    expect: fail
    conda: [postgresql=12.3=hc2f5b80_3]
    match: {kind: hang, process: postgres, step: stop}
  fixed:
    conda: [postgresql=13.2=h6303168_2]

# Each cycle starts from this data folder, and so from the same autoprewarm.blocks.
setup: [sh make-cluster.sh]

services:
  postgres:
    run: postgres
    ready: {log: ready to accept connections}
    stop: SIGINT # a fast shutdown

loop:
  - start: postgres
  - wait: [0, 0.1]
  - {stop: postgres, timeout: 3}
