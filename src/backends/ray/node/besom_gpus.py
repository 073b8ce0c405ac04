"""Looks through NVML for work on this job's GPUs that Ray knows nothing of.

The thresholds are those of src/devices/judge.c.
"""

from __future__ import annotations

import ctypes
import os
from ctypes import byref, c_uint, c_uint64

DESKTOP_BYTES_MAX = 1 << 30
UNLISTED_SHARE_MAX = 0.02
BUSY_PERCENT_MIN = 20
PROCESSES_MAX = 1024
UNKNOWN = (1 << 64) - 1


class Process(ctypes.Structure):
    _fields_ = (("pid", c_uint), ("bytes", c_uint64), ("instances", c_uint * 2))


class Memory(ctypes.Structure):
    _fields_ = (("version", c_uint), *((n, c_uint64) for n in ("total", "kept", "free", "used")))


def list_processes(nvml: ctypes.CDLL, gpu: ctypes.c_void_p, kind: str) -> dict[int, int]:
    """Bytes by pid."""
    count, processes = c_uint(PROCESSES_MAX), (Process * PROCESSES_MAX)()
    if nvml[f"nvmlDeviceGet{kind}RunningProcesses_v2"](gpu, byref(count), processes):
        return {}
    return {p.pid: 0 if p.bytes == UNKNOWN else p.bytes for p in processes[: count.value]}


def judge(nvml: ctypes.CDLL, gpu: ctypes.c_void_p, neighbours: list[int] | None) -> str:
    strangers = computing = list_processes(nvml, gpu, "Compute")
    drawing = list_processes(nvml, gpu, "Graphics")
    if neighbours is not None:  # in a container, a neighbour is listed by an id that is not here
        strangers = {
            pid: size
            for pid, size in computing.items()
            if pid not in neighbours and os.path.exists(f"/proc/{pid}")
        }
    held = sum(strangers.values())
    if held > DESKTOP_BYTES_MAX:
        return f"pid {max(strangers, key=strangers.__getitem__)} ({held / 2**30:.3g} GB)"
    if neighbours is not None:
        return ""

    busy = (c_uint * 2)()
    nvml.nvmlDeviceGetUtilizationRates(gpu, busy)
    if busy[0] >= BUSY_PERCENT_MIN and (headless := strangers.keys() - drawing.keys()):
        return f"pid {min(headless)} ({busy[0]}% busy)"
    memory = Memory(version=ctypes.sizeof(Memory) | 2 << 24)
    nvml.nvmlDeviceGetMemoryInfo_v2(gpu, byref(memory))
    unlisted = memory.used - sum((computing | drawing).values())
    if unlisted > max(DESKTOP_BYTES_MAX, UNLISTED_SHARE_MAX * memory.total):
        return f"a process that cannot be seen ({unlisted / 2**30:.3g} GB)"
    return ""


def find_strangers(nvml: ctypes.CDLL, neighbours: list[int] | None) -> str:
    ours = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    count, gpu, uuid = c_uint(), ctypes.c_void_p(), ctypes.create_string_buffer(96)
    nvml.nvmlDeviceGetCount_v2(byref(count))
    for index in range(count.value):
        if nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(gpu)):
            continue
        nvml.nvmlDeviceGetUUID(gpu, uuid, len(uuid))
        is_ours = str(index) in ours or uuid.value.decode() in ours
        if is_ours and (who := judge(nvml, gpu, neighbours)):
            return f"GPU {index} of {os.uname().nodename} is in use outside Ray, by {who}"
    return ""


def describe_strangers(neighbours: list[int] | None) -> str:
    """Empty if there are none, or no driver says. `neighbours` is None for whole GPUs."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
        return "" if nvml.nvmlInit_v2() else find_strangers(nvml, neighbours)
    except (OSError, AttributeError):
        return ""
