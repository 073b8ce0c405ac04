#include "net/aws/credentials.h"

#include "base/clock.h"
#include "base/errand.h"
#include "base/fields.h"
#include "base/text.h"
#include "net/aws/role.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum {
    RENEW_AHEAD_S = 15 * 60,
    PROGRAM_TIMEOUT_S = 120, /* some wait for a touch or a browser */
    REST_S_MAX = 30,         /* between the refreshes that bring nothing that works */
    ROLE_TRIES = 3,
};

struct AwsCredentials {
    struct event_base *loop;
    struct event *wake;
    char *profile, *region;
    bool may_ask_instance;

    AwsKeys *keys; /* or NULL */
    bool are_rejected;
    double renew_s;    /* by the Unix clock, which goes on while a laptop sleeps */
    char *trouble;     /* with the last refresh */
    int refreshes;     /* since a service last accepted the keys */
    double rest_end_s; /* by the steady clock; no refresh starts before it */

    /* The refresh under way. */
    AwsSource *source;
    Errand *errand;
    RoleQuery *query;
    int role_tries;
};

static void clear_keys(void *data)
{
    AwsKeys *keys = data;
    g_free(keys->id);
    g_free(keys->secret);
    g_free(keys->token);
    g_free(keys->title);
    g_free(keys->fix);
}

AwsKeys *aws_keys_ref(AwsKeys *keys)
{
    return g_rc_box_acquire(keys);
}

void aws_keys_unref(AwsKeys *keys)
{
    if (keys)
        g_rc_box_release_full(keys, clear_keys);
}

/* One of `keys` and `trouble` is NULL. Takes over both. */
static void end_refresh(AwsCredentials *credentials, AwsKeys *keys, char *trouble)
{
    /* Files cost little to read, so a new login in them is noticed at once. */
    bool is_cheap = !credentials->source || credentials->source->kind == SOURCE_KEYS;
    double rest_s = MIN(exp2(credentials->refreshes - 1), is_cheap ? 1 : REST_S_MAX);
    rest_s = keys && credentials->refreshes == 0 ? 0 : MAX(rest_s, 1);
    credentials->rest_end_s = clock_steady_s() + rest_s;
    credentials->refreshes++;
    if (keys || credentials->are_rejected) {
        aws_keys_unref(credentials->keys);
        credentials->keys = keys;
        credentials->are_rejected = false;
    }
    if (credentials->keys) {
        /* A source may give the same keys until they have nearly expired. */
        double now_s = clock_unix_s(), left_s = credentials->keys->expiry_s - now_s;
        credentials->renew_s =
            now_s + (left_s > RENEW_AHEAD_S ? left_s - RENEW_AHEAD_S : left_s / 3);
    }
    text_take(&credentials->trouble, trouble ? text_printable(trouble) : NULL);
    g_free(trouble);
    g_clear_pointer(&credentials->source, aws_source_free);
    event_active(credentials->wake, 0, 0);
}

static void fail_refresh(AwsCredentials *credentials, const char *why, const char *fix)
{
    end_refresh(credentials, NULL,
                g_strdup_printf("cannot get the AWS credentials of %s (%s); %s",
                                credentials->source->title, why,
                                fix ? fix : credentials->source->fix));
}

static char *stripped(const char *text)
{
    return text ? g_strstrip(g_strdup(text)) : NULL;
}

static void take_keys(AwsCredentials *credentials, const json_t *document)
{
    const char *id = field_text(document, "AccessKeyId");
    const char *secret = field_text(document, "SecretAccessKey");
    const char *expiry = field_text(document, "Expiration");
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) date = expiry ? g_date_time_new_from_iso8601(expiry, utc) : NULL;
    double expiry_s = date ? (double)g_date_time_to_unix(date) : INFINITY;
    if (!id || !secret) {
        fail_refresh(credentials, "the answer is not JSON with AccessKeyId and SecretAccessKey",
                     NULL);
    } else if (expiry_s <= clock_unix_s()) {
        g_autofree char *why =
            g_strdup_printf("by this machine's clock they expired at %s", expiry);
        fail_refresh(credentials, why, NULL);
    } else {
        AwsKeys *keys = g_rc_box_new(AwsKeys);
        *keys = (AwsKeys){
            .id = stripped(id),
            .secret = stripped(secret),
            .token =
                stripped(field_text_or(document, "SessionToken", field_text(document, "Token"))),
            .expiry_s = expiry_s,
            .title = g_strdup(credentials->source->title),
            .fix = g_strdup(credentials->source->fix),
        };
        end_refresh(credentials, keys, NULL);
    }
}

static void take_document(AwsCredentials *credentials, const char *text)
{
    json_auto_t *document = json_loads(text, 0, NULL);
    take_keys(credentials, document);
}

/* A failing program may print keys that we have never seen, so all that looks like one goes. */
static char *without_secrets(const char *text)
{
    g_autoptr(GRegex) secret = g_regex_new("[A-Za-z0-9+/]{40,}=*", 0, 0, NULL);
    return g_regex_replace_literal(secret, text, -1, 0, "[hidden]", 0, NULL);
}

static void on_program_done(void *data, const ErrandResult *result)
{
    AwsCredentials *credentials = data;
    credentials->errand = NULL;
    if (!result->trouble) {
        take_document(credentials, result->out);
        return;
    }
    bool is_absent = result->end == ERRAND_UNSTARTED && result->status == ENOENT;
    bool is_old = strstr(result->err, "Invalid choice") != NULL;
    if (credentials->source->is_cli && (is_absent || is_old)) {
        fail_refresh(credentials,
                     is_old ? "this AWS CLI lacks `configure export-credentials`" : result->trouble,
                     "install the AWS CLI, version 2.9 or later");
        return;
    }
    bool wants_code = strstr(result->err, "Enter MFA code") != NULL;
    g_autofree char *why = without_secrets(wants_code ? "it needs an MFA code" : result->trouble);
    fail_refresh(credentials, why, NULL);
}

static void ask_role(AwsCredentials *credentials);

static void on_role_done(void *data, const char *document, const char *trouble)
{
    AwsCredentials *credentials = data;
    credentials->query = NULL;
    if (document)
        take_document(credentials, document);
    else if (!credentials->trouble && ++credentials->role_tries < ROLE_TRIES)
        ask_role(credentials);
    else
        fail_refresh(credentials, trouble, NULL);
}

static void ask_role(AwsCredentials *credentials)
{
    g_autoptr(GError) error = NULL;
    credentials->query =
        role_ask(credentials->loop, credentials->source, on_role_done, credentials, &error);
    if (!credentials->query)
        fail_refresh(credentials, error->message, "correct that address");
}

static void start_refresh(AwsCredentials *credentials)
{
    g_autoptr(GError) error = NULL;
    AwsSettings settings = {credentials->profile, credentials->region,
                            credentials->may_ask_instance};
    AwsSource *source = credentials->source = aws_source_choose(&settings, &error);
    if (!source) {
        end_refresh(credentials, NULL, g_strdup(error->message));
    } else if (source->kind == SOURCE_KEYS) {
        take_keys(credentials, source->keys);
    } else if (source->kind == SOURCE_PROGRAM) {
        ErrandOrder order = {(const char **)source->argv, (const char **)source->variables,
                             .timeout_s = PROGRAM_TIMEOUT_S};
        credentials->errand = errand_start(credentials->loop, &order, on_program_done, credentials);
    } else {
        credentials->role_tries = 0;
        ask_role(credentials);
    }
}

AwsKeys *aws_credentials_get(AwsCredentials *credentials, const char **trouble)
{
    double now_s = clock_unix_s();
    if (credentials->keys && credentials->keys->expiry_s <= now_s) {
        g_clear_pointer(&credentials->keys, aws_keys_unref);
        if (!credentials->trouble)
            credentials->rest_end_s = 0;
    }
    bool is_due = !credentials->keys || credentials->are_rejected || now_s >= credentials->renew_s;
    if (is_due && !credentials->source && clock_steady_s() >= credentials->rest_end_s)
        start_refresh(credentials);
    *trouble = credentials->source ? NULL : credentials->trouble;
    /* While the source rests, rejected keys are tried again: new ones take a moment to spread. */
    return credentials->source && credentials->are_rejected ? NULL : credentials->keys;
}

void aws_credentials_note(AwsCredentials *credentials, const AwsKeys *keys, bool are_accepted)
{
    if (keys != credentials->keys)
        return;
    credentials->are_rejected = !are_accepted;
    if (are_accepted && !credentials->trouble) {
        credentials->refreshes = 0;
        credentials->rest_end_s = 0;
    }
}

AwsCredentials *aws_credentials_new(struct event_base *loop, const AwsSettings *settings,
                                    struct event *wake)
{
    AwsCredentials *credentials = g_new(AwsCredentials, 1);
    *credentials = (AwsCredentials){
        .loop = loop,
        .wake = wake,
        .profile = g_strdup(settings->profile),
        .region = g_strdup(settings->region),
        .may_ask_instance = settings->may_ask_instance,
    };
    return credentials;
}

void aws_credentials_free(AwsCredentials *credentials)
{
    if (!credentials)
        return;
    errand_cancel(credentials->errand);
    role_cancel(credentials->query);
    aws_source_free(credentials->source);
    aws_keys_unref(credentials->keys);
    g_free(credentials->trouble);
    g_free(credentials->profile);
    g_free(credentials->region);
    g_free(credentials);
}
