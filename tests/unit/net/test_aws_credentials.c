#include "aws_rig.h"

#include "base/clock.h"

#define KEYS(id) "aws_access_key_id = " id "\naws_secret_access_key = s\n"
#define DOCUMENT(id) "{\"AccessKeyId\": \"" id "\", \"SecretAccessKey\": \"s\", \"Token\": \"t\"}"
#define SSO_PROFILE "[profile lab]\nsso_session = s\nsso_account_id = 1\nsso_role_name = r\n"

static bool was_signed_by(const Rig *rig, const char *id)
{
    g_autofree char *start = g_strconcat("Credential=", id, "/", NULL);
    return strstr(rig_header(rig, -1, "authorization"), start) != NULL;
}

static void assert_signer(Rig *rig, AwsSettings settings, const char *id)
{
    rig_connect(rig, settings);
    rig_ask(rig);
    g_assert_cmpstr(rig->trouble, ==, NULL);
    g_assert_true(was_signed_by(rig, id));
}

/* It notes each run in ~/runs, and then does `first`. */
static void write_program(Rig *rig, const char *name, const char *first, const char *id, int life_s)
{
    g_autofree char *script = g_strdup_printf(
        "#!/bin/sh\necho \"$* $AWS_EC2_METADATA_DISABLED\" >>~/runs\n%s\n"
        "printf '{\"AccessKeyId\": \"%s\", \"SecretAccessKey\": \"s\", \"Expiration\": \"%%s\"}' "
        "$(date -Iseconds -d '%d seconds')\n",
        first, id, life_s);
    rig_write(rig, name, script);
}

static int count_runs(Rig *rig)
{
    g_autofree char *runs = rig_read(rig, "runs");
    int count = 0;
    for (const char *at = runs; *at; at++)
        count += *at == '\n';
    return count;
}

static void use_process(Rig *rig, const char *first, const char *id, int life_s)
{
    g_unsetenv("AWS_ACCESS_KEY_ID");
    rig_write(rig, ".aws/config", "[default]\ncredential_process = vault 'a #b'\n");
    write_program(rig, "bin/vault", first, id, life_s);
}

static void ask_until_ok(Rig *rig)
{
    while (rig_ask(rig) != AWS_OK)
        g_usleep(20000);
}

static void test_order(Rig *rig)
{
    AwsSettings any = {.may_ask_instance = true};
    write_program(rig, "bin/aws", "", "CLI", 3600);
    write_program(rig, "bin/vault", "", "PROCESS", 3600);
    g_setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", rig->url, TRUE);
    rig_write(rig, ".aws/credentials", "[default]\n" KEYS("SHARED"));
    rig_write(rig, ".aws/config", "[default]\nrole_arn = r\n");
    assert_signer(rig, any, "ENV");
    assert_signer(rig, (AwsSettings){.profile = "default"}, "CLI");
    g_unsetenv("AWS_ACCESS_KEY_ID");
    assert_signer(rig, any, "CLI");
    rig_write(rig, ".aws/config", "[default]\ncredential_process = vault\n" KEYS("CONFIG"));
    assert_signer(rig, any, "SHARED");
    g_setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "token", TRUE);
    assert_signer(rig, any, "CLI");
    g_unsetenv("AWS_WEB_IDENTITY_TOKEN_FILE");
    rig_write(rig, ".aws/credentials", "");
    assert_signer(rig, any, "PROCESS");
    rig_write(rig, ".aws/config", "[default]\n" KEYS("CONFIG"));
    assert_signer(rig, any, "CONFIG");
    rig_write(rig, ".aws/config", "");
    rig_script(rig, 200, DOCUMENT("CONTAINER"));
    assert_signer(rig, any, "CONTAINER");
}

static void test_container(Rig *rig)
{
    g_autofree char *uri = g_strconcat(rig->url, "/v1/keys/?id=1", NULL);
    g_autofree char *file = g_strconcat(rig->home, "/token", NULL);
    g_unsetenv("AWS_ACCESS_KEY_ID");
    g_setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", uri, TRUE);
    g_setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "from-variable", TRUE);
    rig_script(rig, 500, "");
    rig_script(rig, 200, DOCUMENT("CONTAINER"));
    assert_signer(rig, (AwsSettings){0}, "CONTAINER");
    g_assert_cmpstr(rig_seen(rig, -2)->path, ==, "/v1/keys/?id=1");
    g_assert_cmpstr(rig_header(rig, -2, "authorization"), ==, "from-variable");
    g_assert_cmpstr(rig_header(rig, -1, "x-amz-security-token"), ==, "t");

    g_setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", file, TRUE);
    rig_write(rig, "token", "from-file\n");
    rig_script_error(rig, 400, "ExpiredTokenException", "");
    rig_script(rig, 200, DOCUMENT("NEXT"));
    g_assert_cmpint(rig_ask(rig), ==, AWS_OK);
    g_assert_true(was_signed_by(rig, "NEXT"));
    g_assert_cmpstr(rig_header(rig, -2, "authorization"), ==, "from-file");
}

static void test_instance(Rig *rig)
{
    g_unsetenv("AWS_ACCESS_KEY_ID");
    g_assert_cmpint(rig_ask(rig), ==, AWS_LOGGED_OUT);
    assert_has(rig->trouble, "`credentials: instance`");
    g_setenv("AWS_EC2_METADATA_DISABLED", "true", TRUE);
    rig_connect(rig, (AwsSettings){.may_ask_instance = true});
    g_assert_cmpint(rig_ask(rig), ==, AWS_LOGGED_OUT);
    g_assert_cmpuint(rig->seen->len, ==, 0);

    g_unsetenv("AWS_EC2_METADATA_DISABLED");
    rig_script(rig, 200, "pass");
    rig_script(rig, 200, "tuner\n");
    rig_script(rig, 200, DOCUMENT("INSTANCE"));
    assert_signer(rig, (AwsSettings){.may_ask_instance = true}, "INSTANCE");
    g_assert_true(rig_seen(rig, 0)->is_put);
    g_assert_cmpstr(rig_seen(rig, 2)->path, ==, "/latest/meta-data/iam/security-credentials/tuner");
    g_assert_cmpstr(rig_header(rig, 2, "x-aws-ec2-metadata-token"), ==, "pass");
}

static void test_new_keys_in_a_file(Rig *rig)
{
    g_unsetenv("AWS_ACCESS_KEY_ID");
    rig_write(rig, ".aws/credentials", "[default]\n" KEYS("OLD"));
    for (int i = 0; i < 2; i++)
        rig_script_error(rig, 400, "ExpiredTokenException", "");
    g_assert_cmpint(rig_ask(rig), ==, AWS_LOGGED_OUT);
    assert_has(rig->trouble, "profile 'default' have expired; put valid keys in ");
    rig_write(rig, ".aws/credentials", "[default]\n" KEYS("NEW"));
    g_usleep(G_USEC_PER_SEC + 1000); /* the most that files rest */
    g_assert_cmpint(rig_ask(rig), ==, AWS_OK);
    g_assert_true(was_signed_by(rig, "NEW"));
}

static void test_sso_login(Rig *rig)
{
    rig_write(rig, ".aws/config",
              SSO_PROFILE "[profile admin]\nrole_arn = r\nsource_profile = lab\n");
    write_program(rig, "bin/aws",
                  "test -e ~/login || { echo Token has expired "
                  "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY >&2; exit 255; }",
                  "SSO", 3600);
    rig_connect(rig, (AwsSettings){.profile = "admin"});
    g_assert_cmpint(rig_ask(rig), ==, AWS_LOGGED_OUT);
    assert_has(rig->trouble, "(Token has expired [hidden]); run `aws sso login --profile lab`");
    g_autofree char *runs = rig_read(rig, "runs");
    g_assert_cmpstr(runs, ==,
                    "configure export-credentials --format process --profile admin true\n");

    /* It rests for at least a second after each run, however many calls there are. */
    gint64 start_us = g_get_monotonic_time();
    for (int i = 0; i < 200; i++)
        g_assert_cmpint(rig_ask(rig), ==, AWS_LOGGED_OUT);
    g_assert_cmpint(count_runs(rig), <=, 2 + (g_get_monotonic_time() - start_us) / G_USEC_PER_SEC);
    rig_write(rig, "login", "");
    ask_until_ok(rig);
    g_assert_true(was_signed_by(rig, "SSO"));
}

static void test_no_cli(Rig *rig)
{
    rig_write(rig, ".aws/config", SSO_PROFILE);
    g_setenv("PATH", rig->home, TRUE);
    rig_connect(rig, (AwsSettings){.profile = "lab"});
    g_assert_cmpint(rig_ask(rig), ==, AWS_LOGGED_OUT);
    assert_has(rig->trouble, "install the AWS CLI");
}

static void test_one_refresh(Rig *rig)
{
    use_process(rig, "", "PROCESS", 3600);
    AwsCall *calls[20] = {0};
    for (int i = 0; i < 20; i++)
        aws_ask(rig_aws(rig), &calls[i], i % AWS_S3, "List", json_object(), rig_note, rig);
    RUN_UNTIL(rig, rig->answers == 20);
    g_autofree char *runs = rig_read(rig, "runs");
    g_assert_cmpstr(runs, ==, "a #b \n");
}

static void test_renewal(Rig *rig)
{
    /* Keys that arrive with just over 15 minutes left. A busy machine needs more of a lead. */
    for (int lead_s = 2;; lead_s *= 2) {
        double start_s = clock_unix_s();
        rig_write(rig, "runs", "");
        use_process(rig, "", "OLD", 15 * 60 + lead_s);
        assert_signer(rig, (AwsSettings){0}, "OLD");
        if (clock_unix_s() - start_s < lead_s - 1)
            break;
    }
    use_process(rig, "until test -e ~/go; do sleep 0.02; done", "NEW", 3600);
    while (count_runs(rig) < 2) {
        g_assert_cmpint(rig_ask(rig), ==, AWS_OK);
        g_usleep(20000);
    }
    g_assert_cmpint(rig_ask(rig), ==, AWS_OK);
    g_assert_true(was_signed_by(rig, "OLD"));
    rig_write(rig, "go", "");
    while (!was_signed_by(rig, "NEW"))
        g_assert_cmpint(rig_ask(rig), ==, AWS_OK);
    g_assert_cmpint(count_runs(rig), ==, 2);
}

static void test_bad_answers(Rig *rig)
{
    use_process(rig, "", "STALE", -60);
    g_assert_cmpint(rig_ask(rig), ==, AWS_LOGGED_OUT);
    assert_has(rig->trouble, "they expired at");
    use_process(rig, "echo hunter2", "BROKEN", 3600);
    rig_connect(rig, (AwsSettings){0});
    g_assert_cmpint(rig_ask(rig), ==, AWS_LOGGED_OUT);
    assert_has(rig->trouble, "not JSON");
    g_assert_null(strstr(rig->trouble, "hunter2"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    rig_add("/aws/order", test_order);
    rig_add("/aws/container", test_container);
    rig_add("/aws/instance", test_instance);
    rig_add("/aws/new-keys-in-a-file", test_new_keys_in_a_file);
    rig_add("/aws/sso-login", test_sso_login);
    rig_add("/aws/no-cli", test_no_cli);
    rig_add("/aws/one-refresh", test_one_refresh);
    rig_add("/aws/renewal", test_renewal);
    rig_add("/aws/bad-answers", test_bad_answers);
    return rig_run();
}
