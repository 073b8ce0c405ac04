/* These only work out addresses, and send nothing to them. */
#include "aws_rig.h"

#include "net/aws/endpoints.h"
#include "net/aws/source.h"

static AwsEndpoints *find(const char *profile_name, const char *region)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(AwsProfile) profile = aws_profile_read(profile_name, &error);
    g_assert_no_error(error);
    AwsEndpoints *endpoints = aws_endpoints_find(profile, region, &error);
    g_assert_no_error(error);
    return endpoints;
}

static void assert_url(const char *region, AwsService service, const char *url)
{
    g_autoptr(AwsEndpoints) endpoints = find(NULL, region);
    g_assert_cmpstr(endpoints->of[service].url, ==, url);
}

static void assert_bucket_url(const char *bucket, const char *expected)
{
    g_autoptr(AwsEndpoints) endpoints = find(NULL, NULL);
    g_autofree char *url = aws_endpoints_bucket_url(endpoints, bucket);
    g_assert_cmpstr(url, ==, expected);
}

static void assert_mistake(Rig *rig, AwsSettings settings, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(aws_new(rig->loop, &settings, &error));
    g_assert_error(error, BESOM_ERROR, ERROR_MISTAKE);
    assert_has(error->message, part);
    g_assert_null(strstr(error->message, "hunter2"));
}

static void test_partitions(Rig *rig G_GNUC_UNUSED)
{
    assert_bucket_url("runs", NULL);
    g_unsetenv("AWS_ENDPOINT_URL");
    assert_bucket_url("runs", "https://runs.s3.us-west-2.amazonaws.com");
    assert_bucket_url("runs.example", NULL);
    assert_url(NULL, AWS_SAGEMAKER, "https://api.sagemaker.us-west-2.amazonaws.com");
    assert_url("us-gov-west-1", AWS_QUOTAS, "https://servicequotas.us-gov-west-1.amazonaws.com");
    assert_url("cn-north-1", AWS_LOGS, "https://logs.cn-north-1.amazonaws.com.cn");
    assert_url("cn-north-1", AWS_PRICING, "https://api.pricing.cn-northwest-1.amazonaws.com.cn");
    assert_url("eu-west-3", AWS_PRICING, "https://api.pricing.eu-central-1.amazonaws.com");
    assert_url("us-gov-west-1", AWS_PRICING, NULL);
    assert_url(NULL, AWS_EC2, "https://ec2.us-west-2.amazonaws.com");
    assert_url("eu-west-3", AWS_IAM, "https://iam.amazonaws.com");
    assert_url("cn-northwest-1", AWS_IAM, "https://iam.cn-north-1.amazonaws.com.cn");
    assert_url("us-gov-east-1", AWS_IAM, "https://iam.us-gov.amazonaws.com");
}

static void test_own_endpoints(Rig *rig)
{
    rig_write(rig, ".aws/config",
              "[default]\nendpoint_url = http://all\nservices = mine\n"
              "[services mine]\ns3 =\n  endpoint_url = http://s3\n");
    g_setenv("AWS_ENDPOINT_URL_CLOUDWATCH_LOGS", "http://logs", TRUE);
    assert_url(NULL, AWS_LOGS, "http://logs");
    assert_url(NULL, AWS_S3, rig->url);
    g_unsetenv("AWS_ENDPOINT_URL");
    assert_url(NULL, AWS_S3, "http://s3");
    assert_url(NULL, AWS_QUOTAS, "http://all");
    g_setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "True", TRUE);
    assert_url(NULL, AWS_LOGS, "https://logs.us-west-2.amazonaws.com");
}

static void test_files_as_saved(Rig *rig)
{
    rig_write(rig, "my config",
              "\xef\xbb\xbf# mine\r\n[default]\r\nregion=us-east-2\r\n\r\n"
              "[ profile  \"my lab.1\" ] ; note\r\n  ; comment\r\n  s3 =\r\n    region = nested\r\n"
              "  Region : eu-west-1  # Ireland \xe9\r\n  output = json");
    g_setenv("AWS_CONFIG_FILE", "~/my config", TRUE);
    g_setenv("AWS_PROFILE", "my lab.1", TRUE);
    g_assert_cmpstr(aws_region(rig_aws(rig)), ==, "us-west-2");
    g_unsetenv("AWS_REGION");
    rig_connect(rig, (AwsSettings){0});
    g_assert_cmpstr(aws_region(rig->aws), ==, "eu-west-1");
    rig_connect(rig, (AwsSettings){.profile = "default"});
    g_assert_cmpstr(aws_region(rig->aws), ==, "us-east-2");
}

static void test_mistakes(Rig *rig)
{
    rig_write(rig, ".aws/config", "[profile research]\n");
    assert_mistake(rig, (AwsSettings){.profile = "reserch"}, "did you mean 'research'?");
    assert_mistake(rig, (AwsSettings){.region = "us-east-1a"}, "not the name of an AWS region");
    g_setenv("AWS_ENDPOINT_URL_S3", "localhost:9000", TRUE);
    assert_mistake(rig, (AwsSettings){0}, "AWS_ENDPOINT_URL_S3: 'localhost:9000'");
    g_setenv("AWS_CA_BUNDLE", "~/absent.pem", TRUE);
    assert_mistake(rig, (AwsSettings){0}, "absent.pem");
    g_unsetenv("AWS_REGION");
    assert_mistake(rig, (AwsSettings){0}, "no AWS region is set");
    rig_write(rig, ".aws/credentials", "[default]\nhunter2\n");
    assert_mistake(rig, (AwsSettings){0}, ".aws/credentials:2: expected");
}

static void test_container_addresses(Rig *rig G_GNUC_UNUSED)
{
    AwsSettings settings = {.region = "us-east-1"};
    g_unsetenv("AWS_ACCESS_KEY_ID");
    g_setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://elsewhere.invalid/keys", TRUE);
    g_assert_null(aws_source_choose(&settings, NULL));
    g_setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/credentials/1", TRUE);
    g_autoptr(AwsSource) source = aws_source_choose(&settings, NULL);
    g_assert_cmpstr(source->url, ==, "http://169.254.170.2");
    g_assert_cmpstr(source->path, ==, "/v2/credentials/1");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    rig_add("/aws/partitions", test_partitions);
    rig_add("/aws/own-endpoints", test_own_endpoints);
    rig_add("/aws/files-as-saved", test_files_as_saved);
    rig_add("/aws/mistakes", test_mistakes);
    rig_add("/aws/container-addresses", test_container_addresses);
    return rig_run();
}
