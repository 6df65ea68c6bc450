format: 1
platforms: [host]
builds:
  affected: {expect: fail, compile: {app: app.c -DFIX=0 -lpthread}, match: {signal: SIGSEGV}}
  waits: {compile: {app: app.c -DFIX=1 -lpthread}}
  joins: {compile: {app: app.c -DFIX=2 -lpthread}}
services:
  app: {run: app, ready: {log: ready}}
loop: [start: app, stop: app]
