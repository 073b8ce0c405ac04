#include "net/aws/source.h"

#include "base/fields.h"
#include "base/text.h"
#include "net/aws/profile.h"
#include "net/http.h"

/* Where the agents of ECS, SageMaker and EKS listen. */
static const char *const container_hosts[] = {"169.254.170.2", "169.254.170.23", "fd00:ec2::23",
                                              NULL};

static bool use_keys(AwsSource *source, const char *id, const char *secret, const char *token,
                     GError **error)
{
    source->kind = SOURCE_KEYS;
    source->keys = json_pack("{ss?ss?ss?}", "AccessKeyId", id, "SecretAccessKey", secret,
                             "SessionToken", token);
    return secret || fail(error, ERROR_MISTAKE, "%s has an AWS access key but no secret key; %s",
                          source->title, source->fix);
}

static bool use_environment(AwsSource *source, GError **error)
{
    text_set(&source->title, "the environment");
    text_set(&source->fix, "start besom again with valid AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY "
                           "and any AWS_SESSION_TOKEN, or with a profile in their place");
    const char *token = aws_variable("AWS_SESSION_TOKEN");
    return use_keys(source, aws_variable("AWS_ACCESS_KEY_ID"),
                    aws_variable("AWS_SECRET_ACCESS_KEY"),
                    token ? token : aws_variable("AWS_SECURITY_TOKEN"), error);
}

static bool use_section(AwsSource *source, const json_t *section, const char *path, GError **error)
{
    source->fix = g_strdup_printf("put valid keys in %s", path);
    return use_keys(
        source, field_text(section, "aws_access_key_id"),
        field_text(section, "aws_secret_access_key"),
        field_text_or(section, "aws_session_token", field_text(section, "aws_security_token")),
        error);
}

static bool is_sso(const AwsProfile *profile)
{
    return aws_profile_text(profile, "sso_role_name") ||
           aws_profile_text(profile, "sso_account_id");
}

/* What must be done for the AWS CLI to get this profile's credentials again. */
static char *describe_login(const AwsProfile *profile)
{
    const char *parent_name = aws_profile_text(profile, "source_profile");
    g_autoptr(AwsProfile) parent = parent_name ? aws_profile_read(parent_name, NULL) : NULL;
    const AwsProfile *root = parent ? parent : profile;
    g_autofree char *name = text_shell_line((const char *[]){root->name, NULL});
    if (is_sso(root))
        return g_strdup_printf("run `aws sso login --profile %s`", name);
    if (aws_profile_text(root, "login_session"))
        return g_strdup_printf("run `aws login --profile %s`", name);
    if (g_strcmp0(aws_profile_text(root, "credential_source"), "Ec2InstanceMetadata") == 0)
        return g_strdup("this profile needs `credentials: instance`, and an instance with a role");
    if (!aws_profile_text(profile, "role_arn"))
        return g_strdup("check AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE");
    /* That asks for any MFA code, and leaves the result in the CLI's cache. */
    g_autofree char *own = text_shell_line((const char *[]){profile->name, NULL});
    return g_strdup_printf("see that `aws sts get-caller-identity --profile %s` works", own);
}

static bool use_cli(AwsSource *source, const AwsProfile *profile, const AwsSettings *settings)
{
    g_autofree char *region = g_strconcat("AWS_REGION=", settings->region, NULL);
    source->kind = SOURCE_PROGRAM;
    source->is_cli = true;
    source->fix = describe_login(profile);
    /* Naming the profile would hide the environment's web identity, so only a chosen one is. */
    source->argv =
        g_strdupv((char *[]){"aws", "configure", "export-credentials", "--format", "process",
                             profile->is_chosen ? "--profile" : NULL, profile->name, NULL});
    source->variables = g_strdupv(
        (char *[]){region, "AWS_CLI_AUTO_PROMPT=off",
                   settings->may_ask_instance ? NULL : "AWS_EC2_METADATA_DISABLED=true", NULL});
    return true;
}

static bool use_process(AwsSource *source, const AwsProfile *profile, GError **error)
{
    source->kind = SOURCE_PROGRAM;
    source->fix = g_strdup("log in again to what its credential_process asks");
    return g_shell_parse_argv(aws_profile_text(profile, "credential_process"), NULL, &source->argv,
                              NULL) ||
           fail(error, ERROR_MISTAKE, "%s: the credential_process of %s has an unclosed quote",
                profile->config_path, source->title);
}

static bool read_authorization(AwsSource *source, GError **error)
{
    const char *path = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    g_autoptr(GError) cause = NULL;
    if (!path)
        source->authorization = g_strdup(aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    return !path || g_file_get_contents(path, &source->authorization, NULL, &cause) ||
           fail(error, ERROR_MISTAKE, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: %s", cause->message);
}

static char *container_address(void)
{
    const char *relative = aws_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    return relative ? g_strconcat("http://", container_hosts[0], relative, NULL)
                    : g_strdup(aws_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"));
}

static bool use_container(AwsSource *source, const char *address, GError **error)
{
    source->kind = SOURCE_CONTAINER;
    text_set(&source->title, "the container's role");
    source->fix = g_strdup("check that the role exists and is given to this container");
    g_autoptr(GUri) uri = g_uri_parse(address, G_URI_FLAGS_ENCODED, NULL);
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    if (!host || !(g_str_equal(g_uri_get_scheme(uri), "https") || http_is_loopback(host) ||
                   g_strv_contains(container_hosts, host)))
        return fail(error, ERROR_MISTAKE,
                    "AWS_CONTAINER_CREDENTIALS_FULL_URI must be an https address, or an http one "
                    "on loopback or of the container's agent");
    const char *query = g_uri_get_query(uri);
    source->url = g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri), NULL, host,
                             g_uri_get_port(uri), "", NULL, NULL);
    source->path = g_strconcat(g_uri_get_path(uri), query ? "?" : NULL, query, NULL);
    return read_authorization(source, error);
}

static bool use_instance(AwsSource *source, const AwsProfile *profile, GError **error)
{
    const char *url = aws_profile_setting(profile, "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                          "ec2_metadata_service_endpoint");
    const char *mode = aws_profile_setting(profile, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                           "ec2_metadata_service_endpoint_mode");
    bool is_ipv6 = mode && g_ascii_strcasecmp(mode, "IPv6") == 0;
    source->kind = SOURCE_INSTANCE;
    source->url = g_strdup(url       ? url
                           : is_ipv6 ? "http://[fd00:ec2::254]"
                                     : "http://169.254.169.254");
    text_set(&source->title, "the instance's role");
    source->fix = g_strdup("check that this is an EC2 instance with an instance profile");
    return !aws_is_true(aws_variable("AWS_EC2_METADATA_DISABLED")) ||
           fail(
               error, ERROR_MISTAKE,
               "AWS_EC2_METADATA_DISABLED forbids what `credentials: instance` asks for; unset it");
}

static bool choose(AwsSource *source, const AwsProfile *profile, const AwsSettings *settings,
                   GError **error)
{
    if (!profile->is_chosen && aws_variable("AWS_ACCESS_KEY_ID"))
        return use_environment(source, error);
    if (aws_profile_text(profile, "role_arn") || is_sso(profile) ||
        (!profile->is_chosen && aws_variable("AWS_WEB_IDENTITY_TOKEN_FILE")))
        return use_cli(source, profile, settings);
    if (field_text(profile->credentials, "aws_access_key_id"))
        return use_section(source, profile->credentials, profile->credentials_path, error);
    if (aws_profile_text(profile, "login_session"))
        return use_cli(source, profile, settings);
    if (aws_profile_text(profile, "credential_process"))
        return use_process(source, profile, error);
    if (field_text(profile->config, "aws_access_key_id"))
        return use_section(source, profile->config, profile->config_path, error);
    g_autofree char *container = container_address();
    if (container)
        return use_container(source, container, error);
    if (settings->may_ask_instance)
        return use_instance(source, profile, error);
    return fail(error, ERROR_MISTAKE,
                "there are no AWS credentials in the environment or in %s; run `aws configure` or "
                "`aws configure sso`, or on an EC2 instance set `credentials: instance`",
                source->title);
}

AwsSource *aws_source_choose(const AwsSettings *settings, GError **error)
{
    g_autoptr(AwsProfile) profile = aws_profile_read(settings->profile, error);
    if (!profile)
        return NULL;
    g_autoptr(AwsSource) source = g_new0(AwsSource, 1);
    source->title = g_strdup_printf("profile '%s'", profile->name);
    return choose(source, profile, settings, error) ? g_steal_pointer(&source) : NULL;
}

void aws_source_free(AwsSource *source)
{
    if (!source)
        return;
    g_free(source->title);
    g_free(source->fix);
    json_decref(source->keys);
    g_strfreev(source->argv);
    g_strfreev(source->variables);
    g_free(source->url);
    g_free(source->path);
    g_free(source->authorization);
    g_free(source);
}
