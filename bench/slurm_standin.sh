#!/bin/sh
# Stands in for each of Slurm's commands, by the name that it is called with. A job is a row in the
# file `queue`, and has claimed its ticket, but no process runs for it.
case ${0##*/} in
sinfo) echo 'all*|1:00:00|n/a|5000|1|1000|(null)' ;;
squeue) cat queue ;;
scancel) : >queue ;;
sbatch)
    for word; do
        case $word in
        --job-name=*) name=${word#*=} ;;
        --output=*) messages=${word#*=} ;;
        esac
    done
    spool=${messages%/*}
    trial=${name%-*}
    id=${trial##*-}
    mv "$spool/ticket" "$spool/claimed"
    echo "$id" >"$spool/status"
    echo "$name|$id|RUNNING|0|N/A|all|node$id|None" >>queue
    echo "$id"
    ;;
esac
