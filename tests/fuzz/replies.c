/* What engines, clouds, container runtimes and a cluster's head answer, and their own files. */
#include "answers.h"
#include "backends/container/verdict.h"
#include "base/tree.h"
#include "engines.h"
#include "net/aws.h"
#include "outpost/cluster/parcel.h"
#include "sandbox.h"
#include "specs.h"

#include <string.h>
#include <unistd.h>

static void try_container(const char *input, size_t size)
{
    static Spec *spec;
    if (!spec)
        spec = specs_load("{command: t, minimize: loss, image: i}");
    GError *error = NULL;
    g_autoptr(Runtime) runtime = runtime_open(spec, 1 << 30, &error);
    if (!require_reason(runtime, &error))
        return;
    g_auto(GStrv) names = runtime_list(runtime->program, "x", 0, &error);
    require_reason(names, &error);
    const char *log = answers_take("log");
    fuzz_write("output.log", log ? log : "", log ? strlen(log) : 0);
    Outcome outcome = {OUTCOME_EXITED, .code = 125};
    g_autofree char *detail =
        verdict_reach(&(Inquest){runtime, "c", "t", ".", .needs_shell = size % 2}, &outcome);
    require(detail || outcome.kind == OUTCOME_EXITED, "outcome %d has no reason", outcome.kind);
}

static void on_listed(void *data, const AwsReply *reply)
{
    require((reply->verdict == AWS_OK) == !reply->trouble, "verdict %d", reply->verdict);
    for (size_t i = 0; !reply->trouble && i < json_array_size(reply->json); i++)
        require(json_is_string(json_object_get(json_array_get(reply->json, i), "uri")), "%zu", i);
}

/* A listing of S3, with credentials from wherever the AWS CLI's files lead. */
static void try_aws(const char *input, size_t size)
{
    g_unsetenv("AWS_ACCESS_KEY_ID");
    answers_write("aws-config", "AWS_CONFIG_FILE", NULL);
    answers_write("aws-credentials", "AWS_SHARED_CREDENTIALS_FILE", NULL);
    struct event_base *loop = event_base_new();
    GError *error = NULL;
    Aws *aws = aws_new(loop, &(AwsSettings){.may_ask_instance = true}, &error);
    if (require_reason(aws, &error)) {
        AwsCall *call = NULL;
        s3_list(aws, &call, "s3://bucket/runs/", on_listed, NULL);
        for (int turn = 0; call && turn < 12; turn++)
            sandbox_pass_time(loop, 1 << turn);
        aws_cancel(&call);
        aws_free(aws);
    }
    event_base_free(loop);
    g_unsetenv("AWS_CONFIG_FILE");
    g_unsetenv("AWS_SHARED_CREDENTIALS_FILE");
}

static void try_parcel(const char *input, size_t size)
{
    g_mkdir_with_parents("around/copy", 0700);
    FILE *in = fmemopen((char *)input, size + 1, "r");
    GError *error = NULL;
    for (json_t *note; (note = parcel_take(in, "around/copy", &error));)
        json_decref(note);
    require_reason(!error, &error);
    (void)fclose(in);
    tree_remove("around/copy", NULL);
    require(rmdir("around") == 0, "a file was put outside its folder");
}

void fuzz_replies(const char *input, size_t size)
{
    static const Parser parsers[] = {{"slurm", try_slurm},
                                     {"kubernetes", try_kubernetes},
                                     {"ray", try_ray},
                                     {"sagemaker", try_sagemaker},
                                     {"ec2", try_ec2},
                                     {"gce", try_gce},
                                     {"container", try_container},
                                     {"aws", try_aws},
                                     {"parcel", try_parcel},
                                     {0}};
    answers_load(input, size);
    if (!fuzz_dispatch(parsers, input, size))
        fuzz_note_refusal("it names no parser");
    answers_clear();
}
