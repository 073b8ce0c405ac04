#include "loading.h"

#define ROLE "role: 'arn:aws:iam::123456789012:role/train'"
#define PLACES "image: train, " ROLE ", s3: 's3://bucket/runs'"
#define BACKEND(options) BASE "backend: {type: sagemaker, " options "}\n"
#define WITH(options) BACKEND(PLACES ", instance_type: ml.g5.xlarge, " options)

static void assert_words(char **words, const char *expected)
{
    g_autofree char *line = g_strjoinv(" ", words);
    g_assert_cmpstr(line, ==, expected);
}

static void test_defaults(void)
{
    g_autoptr(Spec) spec = must_load(WITH(""), NULL);
    g_assert_cmpuint(spec->backend.instance_count, ==, 1);
    g_assert_cmpuint(spec->backend.volume_gb, ==, 30);
    g_assert_cmpfloat(spec->backend.stop_allowance_s, ==, 300);
    g_assert_cmpfloat(spec->budget.cost, ==, 0);
    g_assert_true(spec_has_quota(spec));
}

static void assert_full(const Spec *spec)
{
    const BackendSpec *backend = &spec->backend;
    assert_words(backend->instance_types, "ml.g5.xlarge ml.g6.xlarge");
    assert_words(backend->prices, "1.41 1.13");
    assert_words(backend->tags, "Cost-Centre 7 team a=b");
    assert_words(backend->inputs, "train s3://bucket/data");
    g_assert_cmpuint(backend->instance_count, ==, 2);
    g_assert_cmpfloat(backend->keep_alive_s, ==, 600);
    g_assert_cmpfloat(spec->budget.cost, ==, 12.5);
}

static void test_a_file_and_flags_say_the_same(void)
{
    g_autoptr(Spec) filed = must_load(
        BACKEND(PLACES
                ", instance_type: [ml.g5.xlarge, ml.g6.xlarge], instance_count: 2,"
                " price_per_hour: [1.41, 1.13], tags: {Cost-Centre: 7, team: a=b},"
                " inputs: {train: 's3://bucket/data'}, keep_alive: 10m") "budget: {cost: 12.5}",
        NULL);
    g_autoptr(Spec) flagged =
        must_load(BACKEND(PLACES),
                  "--cost 12.5 --backend-option instance_type=ml.g5.xlarge,ml.g6.xlarge"
                  " --backend-option instance_count=2 --backend-option price_per_hour=1.41,1.13"
                  " --backend-option tags=Cost-Centre=7,team=a=b --backend-option keep_alive=10m"
                  " --backend-option inputs=train=s3://bucket/data");
    assert_full(filed);
    assert_full(flagged);
    g_autofree char *filed_yaml = spec_to_yaml(filed), *flagged_yaml = spec_to_yaml(flagged);
    g_autoptr(Spec) refiled = must_load(filed_yaml, NULL);
    g_autoptr(Spec) reflagged = must_load(flagged_yaml, NULL);
    assert_full(refiled);
    assert_full(reflagged);
}

static void test_checkpoints_never_pause(void)
{
    g_autoptr(Spec) spec = must_load(WITH("") "checkpoints: true\nstopping: asha", NULL);
    g_assert_true(spec->has_checkpoints);
    g_assert_false(spec_may_pause(spec));
}

static void test_mistakes(void)
{
    static const char *const cases[][2] = {
        {BASE "backend: sagemaker", "e.yaml:3:10: sagemaker needs the option image: *ECR"},
        {BACKEND("image: a"), "*needs the option role: the ARN*"},
        {BACKEND("image: a, role: train"), "e.yaml:3:44: 'train' will not do as role; give*"},
        {BACKEND("image: a, " ROLE), "*needs the option s3: *s3://BUCKET/runs"},
        {BACKEND("image: a, " ROLE ", s3: bucket"), "*'bucket' will not do as s3*"},
        {BACKEND(PLACES), "*needs the option instance_type*"},
        {BACKEND(PLACES ", instance_type: []"), "*needs the option instance_type*"},
        {BACKEND(PLACES ", instance_type: g5.xlarge"), "*'g5.xlarge' will not do*ml.g5.xlarge"},
        {BACKEND(PLACES ", instance_type: 'ml.a.b,'"), "*expected a name, or a list of them*"},
        {BACKEND(PLACES ", instance_type: [ml.a.b, ml.a.b]"), "*ml.a.b is listed twice*"},
        {WITH("instance_cont: 2"), "*did you mean 'instance_count'?"},
        {WITH("instance_count: 0"), "e.yaml:3:*expected*"},
        {WITH("price_per_hour: [1, 2]"), "*once for each instance_type*"},
        {WITH("price_per_hour: 0"), "*US dollars for one instance*"},
        {WITH("price_per_hour: $2"), "*US dollars for one instance*"},
        {WITH("price_per_hour: inf"), "*US dollars for one instance*"},
        {WITH("credentials: mine"), "*'mine' will not do as credentials; give instance*"},
        {WITH("subnets: subnet-1"), "*both subnets and security_groups*"},
        {WITH("subnets: sg-1, security_groups: sg-1"), "*'sg-1' will not do as subnets*"},
        {WITH("subnets: subnet-1, security_groups: 'sg-1,sg-2,sg-3,sg-4,sg-5,sg-6'"),
         "*'sg-6' will not do*up to 5*"},
        {WITH("inputs: {train: /data}"), "*'/data' will not do as inputs*"},
        {WITH("inputs: {besom: 's3://bucket'}"), "*do not begin with besom"},
        {WITH("inputs: 's3://bucket'"), "*expected a map such as {NAME: VALUE}*"},
        {WITH("inputs: 'a=s3://bucket,a=s3://other'"), "*a is given twice*"},
        {WITH("tags: {a: [1]}"), "*expected one value*"},
        {WITH("tags: {'aws:x': 1}"), "*'aws:x' will not do as tags*"},
        {WITH("spot: true, keep_alive: 5m"), "*leave out keep_alive or spot"},
        {WITH("keep_alive: 2h"), "*at most 1h*"},
        {WITH("time_limit: 700h"), "*28 days at most*"},
        {WITH("hyperparameters: {a: 1}"), "*need 'script_mode: true'*"},
        {WITH("script_mode: true, hyperparameters: {sagemaker_program: a.py}"),
         "*other than its program and code"},
        {WITH("") "search: pbt\nbudget: {trials: 4}", "*leave out 'search: pbt'"},
        {WITH("") "keep_checkpoints: 1", "*lifecycle rule"},
        {WITH("") "budget: {cost: 0}", "e.yaml:4:16: expected a number of US dollars above 0*"},
        {BASE "budget: {cost: 5}", "*no prices for the back end local; give trials or time*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], NULL, cases[i][1]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sagemaker/defaults", test_defaults);
    g_test_add_func("/sagemaker/options", test_a_file_and_flags_say_the_same);
    g_test_add_func("/sagemaker/checkpoints", test_checkpoints_never_pause);
    g_test_add_func("/sagemaker/mistakes", test_mistakes);
    return g_test_run();
}
