/* The trial's folder stands for /opt/ml, on a cluster of one host. */
#include "spec/conventions/script_mode.h"

#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "spec/conventions/arguments.h"
#include "spec/value.h"

#include <math.h>
#include <string.h>

#define HOST "\"algo-1\""
#define GROUP "\"homogeneousCluster\""
#define GROUP_OBJECT                                                                               \
    "{\"hosts\": [" HOST "], \"instance_group_name\": " GROUP ", \"instance_type\": \"local\"}"
#define RESOURCES                                                                                  \
    "{\"current_host\": " HOST ", \"current_group_name\": " GROUP ", \"hosts\": [" HOST "], "      \
    "\"current_instance_type\": \"local\", \"instance_groups\": [" GROUP_OBJECT "], "              \
    "\"network_interface_name\": \"lo\"}"

bool script_mode_read_channels(Spec *spec G_GNUC_UNUSED, const Node *node, GError **error)
{
    if (node->kind != NODE_MAP)
        return fail_expected(error, node, "a map such as {train: data/train}");
    for (guint i = 0; i < node_count(node); i++) {
        const Node *item = node_at(node, i);
        if (!g_regex_match_simple("^[\\w.-]{1,64}\\z", item->key->text, G_REGEX_RAW, 0))
            return fail_at(error, item->key,
                           "'%.70s' cannot name a channel; use letters, digits "
                           "and _ . -",
                           item->key->text);
        if (!item->text || !*item->text || strstr(item->text, "://"))
            return fail_expected(error, item, "a folder (S3 goes in the back end's `inputs`)");
    }
    return true;
}

bool script_mode_lay_channel(Node *root, const Key *key, const Node *value, GError **error)
{
    g_auto(GStrv) pair = g_strsplit(value->text, "=", 2);
    if (g_strv_length(pair) != 2)
        return fail_expected(error, value, key->flag.value);
    Node *map = node_get(root, key->name);
    if (!map || map->kind != NODE_MAP)
        map = node_set(root, key->name, node_new(NODE_MAP, value->place));
    node_set(map, pair[0], node_new_scalar(pair[1], true, value->place));
    return true;
}

static const Node *channels_of(const Spec *spec)
{
    static const Node none = {.kind = NODE_SCALAR};
    const Node *channels = node_get(spec->document, "channels");
    return channels ? channels : &none;
}

static bool is_input(const Spec *spec, const char *name)
{
    for (char **pair = spec->backend.inputs; pair && *pair; pair += 2)
        if (g_str_equal(*pair, name))
            return true;
    return false;
}

bool script_mode_fits_backend(const Spec *spec, GError **error)
{
    const Node *node = node_get(spec->document, "backend");
    if (spec->backend.kind == BACKEND_SAGEMAKER && !spec->backend.is_script_mode)
        return fail_at(error, node,
                       "with 'pass: sagemaker' a script gets its variables from the training "
                       "toolkit; add 'script_mode: true' to the back end");
    for (char **pair = spec->backend.hyperparameters; pair && *pair; pair += 2)
        if (!g_str_has_prefix(*pair, "sagemaker_"))
            return fail_at(error, node_get(node, "hyperparameters"),
                           "with 'pass: sagemaker', SM_HPS holds the parameters; move '%.80s' "
                           "there",
                           *pair);
    return true;
}

bool script_mode_settle(Spec *spec, bool is_stored, GError **error)
{
    const Node *channels = channels_of(spec);
    bool is_there = spec->backend.kind == BACKEND_SAGEMAKER;
    if (spec->pass != PASS_SAGEMAKER)
        return node_count(channels) == 0 ||
               fail_at(error, channels,
                       "channels are for a SageMaker script; add 'pass: sagemaker'");
    if (!script_mode_fits_backend(spec, error))
        return false;
    for (guint i = 0; i < node_count(channels); i++) {
        Node *channel = node_at(channels, i);
        if (is_there && !is_input(spec, channel->key->text))
            return fail_at(error, channel,
                           "SageMaker cannot see this folder; give '%s' an S3 "
                           "address in the back end's `inputs`",
                           channel->key->text);
        if (is_stored || !spec_inherits_environment(spec))
            continue;
        if (!g_file_test(channel->text, G_FILE_TEST_IS_DIR))
            return fail_at(error, channel, "there is no folder '%.200s'; correct the path",
                           channel->text);
        text_take(&channel->text, g_canonicalize_filename(channel->text, NULL));
    }
    return true;
}

/* With each channel's folder, or else with its settings. */
static char *channels_json(const Spec *spec, bool gives_folders)
{
    const Node *channels = channels_of(spec);
    GString *out = g_string_new("{");
    for (guint i = 0; i < node_count(channels); i++) {
        json_put_key(out, node_at(channels, i)->key->text);
        if (gives_folders)
            json_put_text(out, node_at(channels, i)->text);
        else
            g_string_append(out, "{\"TrainingInputMode\": \"File\"}");
    }
    return g_string_free(g_string_append_c(out, '}'), FALSE);
}

/* SageMaker knows only strings, so each holds its value's JSON. */
static char *hyperparameters_file(const Space *space, const double *point)
{
    GString *out = g_string_new("{");
    g_autoptr(GString) value = g_string_new(NULL);
    for (guint i = 0; i < space->n_params; i++) {
        if (isnan(point[i]))
            continue;
        render_json_value(g_string_truncate(value, 0), &space->params[i], point[i]);
        json_put_text_at(out, space->params[i].name, value->str);
    }
    return g_string_free(g_string_append_c(out, '}'), FALSE);
}

static void add_file(GPtrArray *files, const char *name, char *content)
{
    g_ptr_array_add(files, g_strdup(name));
    g_ptr_array_add(files, content);
}

void script_mode_add_files(GPtrArray *files, const Spec *spec, const double *point,
                           const TrialPlace *place)
{
    static const char *const folders[] = {"model/", "output/data/", "output/intermediate/",
                                          "input/config/"};
    if (place->has_toolkit)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        add_file(files, folders[i], g_strdup(""));
    add_file(files, "input/config/hyperparameters.json", hyperparameters_file(&spec->space, point));
    add_file(files, "input/config/inputdataconfig.json", channels_json(spec, false));
    add_file(files, "input/config/resourceconfig.json", g_strdup(RESOURCES));
}

typedef struct {
    const Spec *spec;
    GPtrArray *variables;
    GString *whole; /* SM_TRAINING_ENV, which is still open */
} Export;

static void export_as(const Export *export, const char *kind, const char *name, const char *value)
{
    g_autofree char *upper = g_utf8_strup(name, -1);
    /* An engine's job is a shell script, which cannot set a name with a hyphen. */
    if (!spec_is_remote(export->spec) || !upper[strspn(upper, G_CSET_A_2_Z G_CSET_DIGITS "_")])
        g_ptr_array_add(export->variables, g_strconcat("SM_", kind, upper, "=", value, NULL));
}

static void export_text(const Export *export, const char *name, const char *text)
{
    export_as(export, "", name, text);
    json_put_text_at(export->whole, name, text);
}

static void record_json(const Export *export, const char *name, const char *json)
{
    json_put_key(export->whole, name);
    g_string_append(export->whole, json);
}

static void export_json(const Export *export, const char *name, const char *json)
{
    export_as(export, "", name, json);
    record_json(export, name, json);
}

static void export_params(const Export *export, const double *point)
{
    const Space *space = &export->spec->space;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        if (isnan(point[i]))
            continue;
        const Choice *choice = param_is_range(param) ? NULL : &param->choices[(guint)point[i]];
        g_string_assign(text, choice && choice->type == CHOICE_TEXT ? choice->text : "");
        if (!choice || (choice->type != CHOICE_TEXT && choice->type != CHOICE_NULL))
            render_json_value(text, param, point[i]);
        export_as(export, "HP_", param->name, text->str);
        if (arguments_include(param))
            arguments_add(builder, param, point[i]);
    }
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_string_assign(text, "[");
    for (char **word = words; *word; word++)
        json_put_text(json_next_item(text), *word);
    export_as(export, "", "user_args", g_string_append_c(text, ']')->str);
    g_autofree char *all = render_params_json(space, point);
    export_as(export, "", "hps", all);
    record_json(export, "hyperparameters", all);
}

static void export_folders(const Export *export, const TrialPlace *place)
{
    static const char *const folders[][2] = {{"model_dir", "model"},
                                             {"output_dir", "output"},
                                             {"output_data_dir", "output/data"},
                                             {"output_intermediate_dir", "output/intermediate"},
                                             {"input_dir", "input"},
                                             {"input_config_dir", "input/config"}};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_build_filename(place->trial_dir, folders[i][1], NULL);
        export_text(export, folders[i][0], path);
    }
    g_ptr_array_add(export->variables, g_strconcat("SAGEMAKER_BASE_DIR=", place->trial_dir, NULL));

    const Node *channels = channels_of(export->spec);
    g_autoptr(GString) names = g_string_new("[");
    for (guint i = 0; i < node_count(channels); i++) {
        const Node *channel = node_at(channels, i);
        export_as(export, "CHANNEL_", channel->key->text, channel->text);
        g_autofree char *plain = g_strdelimit(g_strdup(channel->key->text), ".-", '_');
        if (!g_str_equal(plain, channel->key->text)) /* as the SageMaker back end names it */
            export_as(export, "CHANNEL_", plain, channel->text);
        json_put_text(json_next_item(names), channel->key->text);
    }
    export_as(export, "", "channels", g_string_append_c(names, ']')->str);
    g_autofree char *settings = channels_json(export->spec, false);
    g_autofree char *paths = channels_json(export->spec, true);
    export_json(export, "input_data_config", settings);
    record_json(export, "channel_input_dirs", paths);
}

static void export_machine(const Export *export, const TrialPlace *place)
{
    export_text(export, "current_host", "algo-1");
    export_text(export, "current_instance_type", "local");
    export_text(export, "current_instance_group", "homogeneousCluster");
    export_text(export, "network_interface_name", "lo");
    export_json(export, "hosts", "[" HOST "]");
    export_json(export, "current_instance_group_hosts", "[" HOST "]");
    export_json(export, "instance_groups", "[" GROUP "]");
    export_json(export, "instance_groups_dict", "{" GROUP ": " GROUP_OBJECT "}");
    export_json(export, "distribution_instance_groups", "[]");
    export_json(export, "is_hetero", "false");
    export_json(export, "resource_config", RESOURCES);
    export_json(export, "num_gpus", number_exact(place->n_gpus).text);
    export_json(export, "num_cpus",
                number_exact(place->n_cpus ? place->n_cpus : g_get_num_processors()).text);
    export_json(export, "num_neurons", "0");
    record_json(export, "master_hostname", HOST);
    record_json(export, "is_master", "true");
}

static void export_program(const Export *export, const TrialPlace *place)
{
    const char *script = export->spec->script ? export->spec->script : export->spec->command[0];
    g_autofree char *module =
        g_strndup(script, strlen(script) - (g_str_has_suffix(script, ".py") ? 3 : 0));
    g_autofree char *job = g_strdup_printf("trial-%u", place->trial);
    export_text(export, "user_entry_point", script);
    export_text(export, "module_name", module);
    export_text(export, "module_dir", ".");
    export_json(export, "log_level", "20");
    export_as(export, "", "framework_module", "");
    export_as(export, "", "framework_params", "{}");
    record_json(export, "additional_framework_parameters", "{}");
    json_put_text_at(export->whole, "job_name", job);
    g_ptr_array_add(export->variables, g_strconcat("TRAINING_JOB_NAME=", job, NULL));
}

void script_mode_add_variables(GPtrArray *variables, const Spec *spec, const double *point,
                               const TrialPlace *place)
{
    g_autoptr(GString) whole = g_string_new("{");
    Export export = {spec, variables, whole};
    export_params(&export, point);
    if (place->has_toolkit)
        return;
    export_folders(&export, place);
    export_machine(&export, place);
    export_program(&export, place);
    export_as(&export, "", "training_env", g_string_append_c(whole, '}')->str);
}
