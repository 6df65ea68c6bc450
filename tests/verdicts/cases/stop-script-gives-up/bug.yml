---
format: 1
platforms: [host]
timeout: 5
compile: {app: app.c -O0}
builds:
  affected: {expect: fail, env: {LOOKS: "0"}}
  polls: {env: {LOOKS: "25"}}
  executes: {env: {LOOKS: "25", LAUNCH: exec}}
  fixed: {env: {LOOKS: "-1"}}
services:
  app: {run: app, ready: {log: up}, stop: sh stop.sh}
loop: [start: app, stop: app]
