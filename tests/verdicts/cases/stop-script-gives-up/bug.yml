---
format: 1
platforms: [host]
timeout: 5
compile: {app: app.c -O0, waiter: waiter.c -O0}
builds:
  affected: {expect: fail, env: {LOOKS: "0"}}
  polls: {env: {LOOKS: "25"}}
  executes: {env: {LOOKS: "25", LAUNCH: exec}}
  backgrounds: {env: {LOOKS: "25", NAP: "sleep 0.05 & wait"}}
  launches: {env: {LOOKS: "0", LAUNCH: exec waiter sleep}}
  listens: {env: {LOOKS: "0", LAUNCH: waiter poll}}
  forks: {env: {LOOKS: "0", HELPER: waiter fork true}}
  fixed: {env: {LOOKS: "-1"}}
services:
  app: {run: app, ready: {log: up}, stop: exec sh stop.sh}
loop: [start: app, stop: app]
