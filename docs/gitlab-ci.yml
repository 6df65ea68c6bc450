---
# A .gitlab-ci.yml. Podman needs a shell runner or a privileged one; `-e platforms=host` needs neither.
.crashloop:
  image: python:3.12-bookworm
  timeout: 90 minutes
  variables:
    CRASHLOOP_CACHE: /var/tmp/crashloop
    RUNNER_SCRIPT_TIMEOUT: 80m # so that the reports are still uploaded after a time-out

molecule:
  extends: .crashloop
  script:
    - ./lab molecule test
  artifacts:
    when: always
    paths: [reports/]
    exclude: ["reports/**/cores/**/*"]
    reports:
      junit: reports/molecule/default/*/2*/junit/*.xml

nightly:
  extends: .crashloop
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - ./lab ansible-playbook repro.yml -e bug=all
  artifacts:
    when: always
    paths: [reports/]
    exclude: ["reports/**/cores/**/*"]
    reports:
      junit: reports/*/2*/junit/*.xml
