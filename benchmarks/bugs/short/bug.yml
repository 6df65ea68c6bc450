---
format: 1
title: A benchmark fixture, a short program with a thread and a child
platforms: [el9]
compile:
  brief: brief.c -lpthread
builds:
  only: {}
loop: [brief]
