/* Trials as Slurm's batch jobs, through sbatch, squeue, scancel and sinfo. */
#pragma once

#include "backends/remote/engine.h"

Engine *slurm_engine_new(const EngineSetup *setup, GError **error);
