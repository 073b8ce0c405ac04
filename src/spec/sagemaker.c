#include "spec/sagemaker.h"

#include "spec/value.h"

enum {
    VOLUME_GB = 30,

    KEEP_ALIVE_S_MAX = 3600,
    RUNTIME_S_MAX = 28 * 86400
};

#define INSTANCE_TYPE "ml\\.[a-z0-9-]+\\.[a-z0-9]+"
#define S3_URI "s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/.{0,800})?"

typedef struct {
    const char *option;
    guint most;                /* items */
    const char *pattern;       /* of each */
    const char *value_pattern; /* for pairs, whose names `pattern` is then about */
    const char *wanted;
} Form;

/* The limits are the API's, less what besom adds itself. */
static const Form
    ROLE = {"role", 1, "arn:aws[a-z-]*:iam::\\d{12}:role/[\\w+=,.@/-]+", NULL,
            "the ARN of the role that jobs run as, like arn:aws:iam::123456789012:role/NAME"},
    S3 = {"s3", 1, S3_URI, NULL, "a place for the code and the results, like s3://BUCKET/runs"},
    IMAGE = {"image", 1, "\\S{1,255}", NULL, "the address of an image in ECR"},
    TYPES = {"instance_type", 16, INSTANCE_TYPE, NULL, "one or more types like ml.g5.xlarge"},
    TUNER_TYPE = {"tuner_instance_type", 1, INSTANCE_TYPE, NULL, "one type like ml.m5.large"},
    TUNER_IMAGE = {"tuner_image", 1, "\\S{1,255}", NULL, "the address of an image in ECR"},
    CREDENTIALS = {"credentials", 1, "instance", NULL, "instance, or no such key"},
    SUBNETS = {"subnets", 16, "subnet-\\w{1,25}", NULL, "up to 16 ids like subnet-0a1b2c3d"},
    GROUPS = {"security_groups", 5, "sg-\\w{1,29}", NULL, "up to 5 ids like sg-0a1b2c3d"},
    INPUTS =
        {"inputs", 17, "(?!besom)[\\w.-]{1,64}", S3_URI,
         "up to 17 channels like {train: s3://BUCKET/data}, whose names do not begin with besom"},
    TAGS = {"tags", 48, "(?!aws:|besom:)[\\pL\\pZ\\pN_.:/=+@-]{1,128}",
            "[\\pL\\pZ\\pN_.:/=+@-]{0,256}",
            "up to 48 tags made of letters, digits, spaces and _.:/=+@-"},
    HYPERPARAMETERS = {
        "hyperparameters", 90, "(?!sagemaker_(program|submit_directory)\\z).{1,256}", ".{0,2400}",
        "up to 90 settings of the training toolkit, other than its program and code"};

void sagemaker_set_defaults(BackendSpec *backend)
{
    backend->instance_count = 1;
    backend->volume_gb = VOLUME_GB;
    backend->stop_allowance_s = STOP_ALLOWANCE_S;
}

static const Node *place_of(const Node *backend, const char *option)
{
    return node_get(backend, option) ? node_get(backend, option) : backend;
}

static bool check_form(const Node *backend, const Form *form, char *const *texts, GError **error)
{
    for (guint i = 0; texts && texts[i]; i++) {
        bool is_value = form->value_pattern && i % 2;
        g_autofree char *whole =
            g_strdup_printf("\\A(%s)\\z", is_value ? form->value_pattern : form->pattern);
        if (i >= form->most * (form->value_pattern ? 2 : 1) ||
            !g_regex_match_simple(whole, texts[i], 0, 0))
            return fail_at(error, place_of(backend, form->option),
                           "'%.80s' will not do as %s; give %s", texts[i], form->option,
                           form->wanted);
    }
    return true;
}

static bool check_needed(const Node *backend, const Form *form, char *const *texts, GError **error)
{
    if (!texts || !*texts)
        return fail_at(error, backend, "sagemaker needs the option %s: %s", form->option,
                       form->wanted);
    return check_form(backend, form, texts, error);
}

static bool check_instances(const BackendSpec *backend, const Node *node, GError **error)
{
    for (char **type = backend->instance_types; *type; type++)
        if (g_strv_contains((const char *const *)type + 1, *type))
            return fail_at(error, place_of(node, TYPES.option), "%s is listed twice; name it once",
                           *type);
    bool is_sound = !backend->prices ||
                    g_strv_length(backend->prices) == g_strv_length(backend->instance_types);
    double price = 0;
    for (char **text = backend->prices; text && *text; text++)
        is_sound &= value_parse_number(*text, &price) && price > 0;
    return is_sound ||
           fail_expected(error, place_of(node, "price_per_hour"),
                         "US dollars for one instance, such as 1.41, once for each instance_type");
}

static bool check_tuner(const BackendSpec *backend, const Node *node, GError **error)
{
    double price = 0;
    if (backend->tuner_price && !(value_parse_number(backend->tuner_price, &price) && price > 0))
        return fail_expected(error, place_of(node, "tuner_price_per_hour"),
                             "US dollars, such as 0.115");
    return check_form(node, &TUNER_TYPE, (char *[]){backend->tuner_instance_type, NULL}, error) &&
           check_form(node, &TUNER_IMAGE, (char *[]){backend->tuner_image, NULL}, error);
}

static bool check_combination(const Spec *spec, const Node *node, GError **error)
{
    const BackendSpec *backend = &spec->backend;
    if (!backend->subnets != !backend->security_groups)
        return fail_at(error, node,
                       "a VPC takes both subnets and security_groups; give the other too");
    if (backend->keep_alive_s && backend->is_spot)
        return fail_at(error, place_of(node, "keep_alive"),
                       "spot instances cannot be kept warm; leave out keep_alive or spot");
    if (backend->keep_alive_s > KEEP_ALIVE_S_MAX)
        return fail_expected(error, place_of(node, "keep_alive"), "at most 1h");
    if (spec_job_time_limit_s(spec) > RUNTIME_S_MAX)
        return fail_at(error, place_of(node, "time_limit"),
                       "a job may run for 28 days at most; lower time_limit or trial_timeout");
    if (backend->hyperparameters && !backend->is_script_mode)
        return fail_at(error, place_of(node, HYPERPARAMETERS.option),
                       "these are for the training toolkit, so they need 'script_mode: true'; the "
                       "script's own go under parameters");
    if (spec->search == SEARCH_PBT || spec->keep_checkpoints >= 0)
        return fail_at(error, node,
                       "sagemaker keeps checkpoints in S3, where besom neither copies nor deletes "
                       "them; leave out %s",
                       spec->search == SEARCH_PBT
                           ? "'search: pbt'"
                           : "keep_checkpoints, and give the bucket a lifecycle rule");
    return true;
}

bool sagemaker_check(const Spec *spec, const Node *node, GError **error)
{
    const BackendSpec *backend = &spec->backend;
    return check_needed(node, &IMAGE, (char *[]){backend->image, NULL}, error) &&
           check_needed(node, &ROLE, (char *[]){backend->role, NULL}, error) &&
           check_needed(node, &S3, (char *[]){backend->s3, NULL}, error) &&
           check_needed(node, &TYPES, backend->instance_types, error) &&
           check_form(node, &CREDENTIALS, (char *[]){backend->credentials, NULL}, error) &&
           check_form(node, &SUBNETS, backend->subnets, error) &&
           check_form(node, &GROUPS, backend->security_groups, error) &&
           check_form(node, &INPUTS, backend->inputs, error) &&
           check_form(node, &TAGS, backend->tags, error) &&
           check_form(node, &HYPERPARAMETERS, backend->hyperparameters, error) &&
           check_instances(backend, node, error) && check_tuner(backend, node, error) &&
           check_combination(spec, node, error);
}
