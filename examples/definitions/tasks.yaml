source: example-tasks

x-careful: &careful
  retries: 2
  timeout: 30m

tasks:
  - name: disk-report
    description: How full the disks are, on working days.
    cron: "30 7 * * MON-FRI"
    timezone: Europe/Berlin
    calendars: [office-closed]
    script: disk-report.sh # The file beside this one.
    env:
      WARN_AT: 90
    <<: *careful

  - name: month-end
    cron: "0 3 1 * *"
    defaults: *careful
    steps:
      - name: disks
        task: disk-report
      - name: close
        command: echo "Closing the month"
        after: [disks]

calendars:
  - name: office-closed
    dates: [2030-12-24, 2030-12-31]
    holidays:
      - country: DE
