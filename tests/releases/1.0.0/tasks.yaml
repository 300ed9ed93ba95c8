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
