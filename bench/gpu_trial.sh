#!/usr/bin/env bash
# Usage: gpu_trial.sh DRAW LOSS STAMPS
# Holds its stand-in GPUs for 200 to 600 ms, whatever its parameters, and notes when it did.
start=$EPOCHREALTIME
for gpu in ${CUDA_VISIBLE_DEVICES//,/ }; do
    echo bytes=4G >"$NVML_STANDIN_STATE/gpu-$gpu-pid-$$"
done
RANDOM=$BESOM_TRIAL
sleep "0.$((200 + RANDOM % 401))"
echo "loss=$2"
echo "$start $EPOCHREALTIME $1 $CUDA_VISIBLE_DEVICES" >>"$3"
