/* Runs trials as SageMaker training jobs, within the account's quota and the cost budget. */
#pragma once

#include "backends/remote/engine.h"
#include "net/aws.h"

/* Within a job. SageMaker uploads the first at its end, and keeps the second in step with S3. */
#define SAGEMAKER_TRIAL_DIR "/opt/ml/model"
#define SAGEMAKER_CHECKPOINT_DIR "/opt/ml/checkpoints"
#define SAGEMAKER_CHANNELS_DIR "/opt/ml/input/data"

Engine *sagemaker_engine_new(const EngineSetup *setup, GError **error);

Aws *sagemaker_connect(const Spec *spec, struct event_base *loop, GError **error);
/* How long SageMaker lets one of the experiment's jobs run. */
double sagemaker_runtime_s(const Spec *spec);
/* Dollars a second for a trial on the dearest type, or NAN. It blocks while the prices are read. */
double sagemaker_highest_rate(const Spec *spec, GError **error);
