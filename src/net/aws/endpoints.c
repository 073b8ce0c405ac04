#include "net/aws/endpoints.h"

#include "base/fields.h"
#include "base/text.h"

#include <string.h>

const AwsServiceNames aws_services[AWS_SERVICE_COUNT] = {
    [AWS_SAGEMAKER] = {"SageMaker", "sagemaker", "api.sagemaker", "sagemaker",
                       .target = "SageMaker"},
    [AWS_LOGS] = {"CloudWatch Logs", "cloudwatch_logs", "logs", "logs", .target = "Logs_20140328"},
    [AWS_QUOTAS] = {"Service Quotas", "service_quotas", "servicequotas", "servicequotas",
                    .target = "ServiceQuotasV20190624"},
    [AWS_PRICING] = {"AWS Pricing", "pricing", "api.pricing", "pricing",
                     .target = "AWSPriceListService"},
    [AWS_S3] = {"S3", "s3", "s3", .name = "s3"},
    [AWS_EC2] = {"EC2", "ec2", "ec2", "ec2", .version = "2016-11-15"},
    [AWS_IAM] = {"IAM", "iam", "iam", "iam", .version = "2010-05-08"},
};

/* The first whose prefix fits is the region's. Each Pricing endpoint has its whole partition's
 * prices, and a partition has one IAM. */
typedef struct {
    const char *prefix, *domain, *pricing_region, *iam_region;
    const char *iam_host; /* where it does not bear the name of its region */
} Area;

static const Area areas[] = {
    {"cn-", "amazonaws.com.cn", "cn-northwest-1", "cn-north-1", NULL},
    {"us-gov-", "amazonaws.com", NULL, "us-gov-west-1", "iam.us-gov"},
    {"eusc-", "amazonaws.eu", "eusc-de-east-1", "eusc-de-east-1", NULL},
    {"us-iso-", "c2s.ic.gov", "us-iso-east-1", "us-iso-east-1", NULL},
    {"us-isob-", "sc2s.sgov.gov", "us-isob-east-1", "us-isob-east-1", NULL},
    {"us-isof-", "csp.hci.ic.gov", "us-isof-south-1", "us-isof-south-1", NULL},
    {"eu-isoe-", "cloud.adc-e.uk", "eu-isoe-west-1", "eu-isoe-west-1", NULL},
    {"eu-", "amazonaws.com", "eu-central-1", "us-east-1", "iam"},
    {"ap-", "amazonaws.com", "ap-south-1", "us-east-1", "iam"},
    {"", "amazonaws.com", "us-east-1", "us-east-1", "iam"},
};

static char *find_region(const AwsProfile *profile, const char *region, GError **error)
{
    if (!region)
        region = aws_variable("AWS_REGION");
    if (!region)
        region = aws_profile_setting(profile, "AWS_DEFAULT_REGION", "region");
    if (!region) {
        error_set(error, ERROR_MISTAKE,
                  "no AWS region is set; give the back end a `region`, set AWS_REGION, or add one "
                  "to profile '%s' in %s",
                  profile->name, profile->config_path);
        return NULL;
    }
    if (g_regex_match_simple("^[a-z]{2,8}(-[a-z]{2,16}){1,2}-[0-9]{1,3}\\z", region, 0, 0))
        return g_strdup(region);
    g_autofree char *shown = text_printable(region);
    error_set(error, ERROR_MISTAKE, "'%s' is not the name of an AWS region, such as us-east-1",
              shown);
    return NULL;
}

static void offer(AwsEndpoint *endpoint, const char *url, const char *origin)
{
    if (endpoint->url || !url)
        return;
    endpoint->url = g_strdup(url);
    endpoint->origin = g_strdup(origin);
}

static void find_configured(AwsEndpoint *endpoint, const AwsProfile *profile, const char *id)
{
    if (aws_is_true(aws_profile_setting(profile, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                                        "ignore_configured_endpoint_urls")))
        return;
    g_autofree char *upper = g_ascii_strup(id, -1);
    g_autofree char *variable = g_strconcat("AWS_ENDPOINT_URL_", upper, NULL);
    g_autofree char *in_file = g_strconcat(profile->config_path, ": endpoint_url", NULL);
    offer(endpoint, aws_variable(variable), variable);
    offer(endpoint, aws_variable("AWS_ENDPOINT_URL"), "AWS_ENDPOINT_URL");
    offer(endpoint, field_text(field(profile->services, id), "endpoint_url"), in_file);
    offer(endpoint, aws_profile_text(profile, "endpoint_url"), in_file);
}

static bool read_authorities(AwsEndpoints *endpoints, const AwsProfile *profile, GError **error)
{
    const char *setting = aws_profile_setting(profile, "AWS_CA_BUNDLE", "ca_bundle");
    g_autofree char *path = setting ? aws_path(setting) : NULL;
    g_autoptr(GError) cause = NULL;
    return !path || g_file_get_contents(path, &endpoints->ca_pem, NULL, &cause) ||
           fail(error, ERROR_MISTAKE, "AWS_CA_BUNDLE or the profile's ca_bundle: %s",
                cause->message);
}

AwsEndpoints *aws_endpoints_find(const AwsProfile *profile, const char *region, GError **error)
{
    g_autoptr(AwsEndpoints) endpoints = g_new0(AwsEndpoints, 1);
    endpoints->region = find_region(profile, region, error);
    if (!endpoints->region || !read_authorities(endpoints, profile, error))
        return NULL;
    const Area *area = areas;
    while (!g_str_has_prefix(endpoints->region, area->prefix))
        area++;
    for (int service = 0; service < AWS_SERVICE_COUNT; service++) {
        AwsEndpoint *endpoint = &endpoints->of[service];
        const char *home = service == AWS_PRICING ? area->pricing_region
                           : service == AWS_IAM   ? area->iam_region
                                                  : endpoints->region;
        endpoint->region = home ? home : endpoints->region;
        find_configured(endpoint, profile, aws_services[service].id);
        if (!endpoint->url && service == AWS_IAM && area->iam_host)
            endpoint->url = g_strdup_printf("https://%s.%s", area->iam_host, area->domain);
        if (!endpoint->url && home)
            endpoint->url =
                g_strdup_printf("https://%s.%s.%s", aws_services[service].host, home, area->domain);
    }
    return g_steal_pointer(&endpoints);
}

void aws_endpoints_free(AwsEndpoints *endpoints)
{
    if (!endpoints)
        return;
    for (int service = 0; service < AWS_SERVICE_COUNT; service++) {
        g_free(endpoints->of[service].url);
        g_free(endpoints->of[service].origin);
    }
    g_free(endpoints->region);
    g_free(endpoints->ca_pem);
    g_free(endpoints);
}

char *aws_endpoints_bucket_url(const AwsEndpoints *endpoints, const char *bucket)
{
    /* S3's certificate covers one label, so a name with a dot does not fit it. */
    const AwsEndpoint *s3 = &endpoints->of[AWS_S3];
    if (s3->origin || !g_regex_match_simple("^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]\\z", bucket, 0, 0))
        return NULL;
    return g_strdup_printf("https://%s.%s", bucket, s3->url + strlen("https://"));
}
