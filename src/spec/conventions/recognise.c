#include "spec/conventions/recognise.h"

#include <sys/stat.h>

enum { SCRIPT_BYTES_MAX = 1 << 20 };

/* Not counting comments. */
static bool has(const char *text, const char *pattern)
{
    g_autofree char *in_code = g_strdup_printf("^[^#\\n]*?(?:%s)", pattern);
    return g_regex_match_simple(in_code, text, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

Recognised recognise_script(const char *script)
{
    struct stat status;
    g_autofree char *text = NULL;
    if (!script || !g_str_has_suffix(script, ".py") || stat(script, &status) != 0 ||
        !S_ISREG(status.st_mode) || status.st_size > SCRIPT_BYTES_MAX ||
        !g_file_get_contents(script, &text, NULL, NULL))
        return (Recognised){.pass = PASS_FLAGS};
    if (has(text, "@hydra\\.main\\b"))
        return (Recognised){PASS_HYDRA, .sign = "uses @hydra.main"};

    /* One that only reports through Syne Tune may refuse the checkpoint argument. */
    Recognised syne_tune = {
        PASS_SYNE_TUNE, "takes Syne Tune's arguments",
        .takes_checkpoint_dir =
            has(text, "ST_CHECKPOINT_DIR|st_checkpoint_dir|add_checkpointing_to_argparse"),
        .takes_json_file = has(
            text, "ST_CONFIG_JSON_FNAME_ARG|st_config_json_filename|add_config_json_to_argparse")};
    if (syne_tune.takes_checkpoint_dir ||
        (has(text, "(?:from|import) syne_tune\\b") && has(text, "parse_known_args")))
        return syne_tune;
    if (has(text, "[\"']SM_(?:MODEL_DIR|OUTPUT_|CHANNEL|HPS|HP_|NUM_[CG]PUS|HOSTS|CURRENT_HOST|"
                  "TRAINING_ENV)"))
        return (Recognised){PASS_SAGEMAKER, .sign = "reads SageMaker's variables",
                            .needs_variables = has(text, "environ\\[[\"']SM_")};
    return (Recognised){.pass = PASS_FLAGS};
}
