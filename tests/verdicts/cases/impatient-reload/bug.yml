format: 1
platforms: [host]
builds:
  affected:
    expect: fail
    compile: {app: app.c -O0 -pthread}
    match: {kind: crash}
    condition:
      order:
        - {hold: "app.c:50", until: "app.c:35", seconds: 0.03}
        - {hold: "app.c:36", until: "app.c:59", seconds: 0.03}
  papered: {compile: {app: app.c -O0 -pthread -DPOLLS}}
  fixed: {compile: {app: app.c -O0 -pthread -DWAITS}}
services:
  app: {run: app, ready: {log: up}}
loop:
  - start: app
  - app ask
  - signal: {service: app, name: SIGHUP}
  - app ask
  - stop: app
