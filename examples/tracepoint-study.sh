#!/bin/sh
# Why does a tracepoint that never fires slow a benchmark down? As root:
#
#     tracepoint-study.sh ./many_threads 5000
#
# HOTWAIT names the program if it is not in PATH, and ROUNDS sets how many rounds are run.
set -e
hotwait=${HOTWAIT:-hotwait}
never=sched:sched_kthread_stop
data=$(mktemp)
trap 'rm -f "$data" "$data.old"' EXIT

echo "== Does it fire? Beside it is one that does, once for each new thread."
"$hotwait" record -q -o "$data" -e sched:sched_wakeup_new -e "$never" -c 1 -- "$@"
"$hotwait" report -i "$data" --stdio --sort event -n -g none

echo "== What does it cost, and what does that grow with?"
# --per-cpu tells the cost of inheriting events from that of having them, and --ftrace the
# tracepoint's own cost from that of perf events.
"$hotwait" overhead -r "${ROUNDS:-20}" -e "$never" --no-waits --per-cpu --ftrace -- "$@"
