#!/bin/sh
# One month of the routine in docs/routine.md, for cron. Run it in a folder that has these files:
#   tickets.csv  all the labelled rows so far, with ids
#   new.csv      the texts to route now, with ids
#   morrow.toml  the settings for training, which may be empty
# It exits with 1 if last month's answers were worse than forecast or the new texts have drifted. It still retrains
# and routes in that case. Any higher status means that a step failed, and that the later ones did not run.
set -eu
alert=0

# Run a check. Status 1 is an alert, and a status up to the first argument lets the routine go on.
check() {
    tolerated=$1 status=0
    shift
    "$@" || status=$?
    [ "$status" -le "$tolerated" ] || exit "$status"
    [ "$status" -eq 0 ] || alert=1
}

if [ -e routed.csv ]; then
    # Status 2 means that too few labels came back to judge the answers. That is an alert, but no reason to stop.
    check 2 morrow score routed.csv --labels tickets.csv --model model
fi
morrow train tickets.csv --config morrow.toml --out model
check 1 morrow drift model new.csv --history tickets.csv --out drift
morrow predict model new.csv --out routed.csv --overwrite
exit "$alert"
