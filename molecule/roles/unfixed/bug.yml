---
format: 1
title: A test fixture whose builds fail on purpose
platforms: [el8, el10]
builds:
  affected: {expect: fail, env: {STATUS: 3}, match: {kind: exit, status: 3}}
  unchanged: {env: {STATUS: 3}}
  otherwise-broken: {env: {STATUS: 4}}
  mistyped: {env: {STATUS: 0, FIRST: no-such-command}}
loop:
  - $FIRST
  - echo "leaving with <$STATUS>"; exit $STATUS
