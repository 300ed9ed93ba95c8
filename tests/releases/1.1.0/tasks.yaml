source: release-fixtures

scripts:
  - name: greet.sh
    text: |
      #!/bin/sh
      echo "Grüße 🕰, $LICENCE"
      echo careful >&2

calendars:
  - name: closed
    dates: [2099-12-24]

tasks:
  - name: greet
    script: greet.sh
    cron: "30 7 29 2 *"
    timezone: Europe/Berlin
    calendars: [closed]
    secrets: [LICENCE]
    locks: [printer]
    tags: [office]
    retries: 2
    timeout: 30m

  - name: month-end
    steps:
      - name: first
        task: greet
      - name: second
        command: exit 3
        after: [first]

  - name: etl
    bundle: etl
    script: greet.sh
    group: edge
    system_env: true
    secrets: [LICENCE]
    shared_with: [billing]

  - name: export
    on:
      - webhook: {secret: LICENCE, filter: {ref: main}, params: {commit: after}}
    params: {commit: none, version: {type: number, default: "1.10"}}
    bundle: etl
    env: {PATH: "$PATH:/opt/bin"}
    command: sh export.sh

  - name: load
    on: [{task: export}, {task: [etl, month-end]}, boot]
    image: localhost/busybox:1
    command: cat "$TICKWORK_INPUTS/export/rows.csv"

  - name: on-a-file
    on: [{file: /etc/passwd, settle: 1s}]
    background: wait
    command: echo "$TICKWORK_EVENT_FILE"

  - name: elsewhere
    cron: "30 7 29 2 *"
    ping: {grace: 10m}

  - name: release
    steps:
      - name: each
        for_each: [eu, us]
        command: echo "region=$TICKWORK_ITEM" >> "$TICKWORK_OUTPUT"
      - name: roll
        after: [each]
        broadcast: {at_once: 1, max_failures: 0}
        command: echo version=2.4.1
      - name: build
        command: echo version=2.4.1 >> "$TICKWORK_OUTPUT"
      - name: ask
        after: [roll, build]
        if: {build.version: 2.4.1}
        approval: {message: "Ship ${build.version}?"}
      - name: ship
        after: [ask]
        task: greet
