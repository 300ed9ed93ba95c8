#!/bin/sh
df -P | awk -v limit="$WARN_AT" 'NR > 1 { print $6, $5, ($5 + 0 >= limit ? "FULL" : "ok") }'
