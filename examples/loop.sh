#!/bin/sh
# The six stages, one by one. Usage: loop.sh SEEDS [CYCLES]
set -eu

nutchpy inject "$1"
for _ in $(seq "${2:-3}"); do
    # Status 1 means that nothing is due. Any other is a failure.
    segment=$(nutchpy generate) || { status=$?; [ "$status" = 1 ] && break; exit "$status"; }
    nutchpy fetch "$segment"
    nutchpy parse "$segment"
    nutchpy updatedb "$segment"
done
nutchpy invertlinks
