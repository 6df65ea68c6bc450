format: 1
platforms: [host]
builds:
  affected:
    expect: fail
    compile: {app: app.c -O0 -pthread}
    match: {kind: crash}
  papered: {compile: {app: app.c -O0 -pthread -DSLEEPS}}
  fixed: {compile: {app: app.c -O0 -pthread -DJOINS}}
services:
  app: {run: app, ready: {log: up}}
loop: [start: app, wait: 0.3, stop: app]
