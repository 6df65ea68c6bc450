---
format: 1
platforms: [host]
timeout: 5
builds:
  affected: {expect: fail, compile: {app: app.c -O0 -pthread}}
  papered: {compile: {app: app.c -O0 -pthread -DGIVES_UP=1}}
  patient: {compile: {app: app.c -O0 -pthread -DGIVES_UP=6}}
  polls: {compile: {app: app.c -O0 -pthread -DPOLLS=150}}
  listens: {compile: {app: app.c -O0 -pthread -DLISTENS=4}}
  lingers: {compile: {app: app.c -O0 -pthread -DGIVES_UP=4 -DLINGERS}}
  spawns: {compile: {app: app.c -O0 -pthread -DSPAWNS=15}}
  delegates: {compile: {app: app.c -O0 -pthread -DPOLLS=150 -DDELEGATES}}
  aborts: {compile: {app: app.c -O0 -pthread -DGIVES_UP=2 -DABORTS}}
  fixed: {compile: {app: app.c -O0 -pthread -DJOINS}}
services:
  app: {run: app, ready: {log: up}}
loop: [start: app, stop: app]
