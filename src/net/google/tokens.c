#include "net/google/tokens.h"

#include "base/clock.h"
#include "base/errand.h"
#include "base/fields.h"
#include "base/text.h"
#include "net/http.h"

#include <math.h>
#include <string.h>

#define TOKEN_VARIABLE "CLOUDSDK_AUTH_ACCESS_TOKEN"
#define FILE_VARIABLE "GOOGLE_APPLICATION_CREDENTIALS"

enum {
    MARGIN_S = 120,
    GCLOUD_TOKEN_S = 180, /* it may print one from its cache, and does not tell the expiry */
    GCLOUD_TIMEOUT_S = 60,
    TROUBLE_S = 1, /* for which a failure answers all calls */
};

struct GoogleTokens {
    struct event_base *loop;
    struct event *wake;
    bool is_on_instance;
    char *token, *trouble;
    const char *fix;
    double due_unix_s;  /* not by the steady clock, which stands still while a laptop sleeps */
    HttpClient *client; /* either of these, during a refresh */
    Errand *errand;
};

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = g_getenv(name);
    return value && *value ? value : otherwise;
}

static void settle(GoogleTokens *tokens, const char *token, double lasts_s)
{
    text_set(&tokens->token, token);
    text_set(&tokens->trouble, NULL);
    tokens->due_unix_s = clock_unix_s() + lasts_s;
    g_clear_pointer(&tokens->client, http_client_free);
    event_active(tokens->wake, 0, 0);
}

static void G_GNUC_PRINTF(2, 3) give_up(GoogleTokens *tokens, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = text_printable(cause);
    settle(tokens, NULL, TROUBLE_S);
    tokens->trouble = g_strdup_printf("no Google Cloud credentials: %s; %s", shown, tokens->fix);
}

static void on_reply(void *data, const HttpReply *reply)
{
    GoogleTokens *tokens = data;
    const char *source = tokens->is_on_instance ? "the metadata server" : "Google's login service";
    json_auto_t *json = json_loadb(reply->body, reply->size, 0, NULL);
    const char *token = field_text(json, "access_token");
    double lasts_s = json_number_value(field(json, "expires_in"));
    if (http_is_success(reply) && token)
        settle(tokens, token, fmax(fmax(lasts_s - MARGIN_S, lasts_s / 2), TROUBLE_S));
    else if (reply->trouble)
        give_up(tokens, "%s cannot be reached: %s", source, reply->trouble);
    else
        give_up(tokens, "%s answered %d: %.200s", source, reply->status,
                field_text_or(json, "error_description", field_text_or(json, "error", "no token")));
}

static void ask(GoogleTokens *tokens, const HttpService *service, HttpRequest request)
{
    g_autoptr(GError) error = NULL;
    request.on_reply = on_reply;
    request.user = tokens;
    tokens->client = http_client_new(tokens->loop, service, &error);
    if (tokens->client)
        http_send(tokens->client, &request);
    else
        give_up(tokens, "%s", error->message);
}

static void ask_metadata(GoogleTokens *tokens)
{
    tokens->fix = "give the head a service account in its `serviceAccounts`";
    g_autofree char *url =
        g_strconcat("http://", variable_or("GCE_METADATA_HOST", "metadata.google.internal"), NULL);
    /* A proxy would read the token, or answer with its own machine's. */
    ask(tokens, &(HttpService){url, .proxy = ""},
        (HttpRequest){.path = "/computeMetadata/v1/instance/service-accounts/default/token",
                      .headers = (const char *[]){"Metadata-Flavor: Google", NULL}});
}

static void redeem_refresh_token(GoogleTokens *tokens, const json_t *login)
{
    GString *form = g_string_new("grant_type=refresh_token");
    const char *const keys[] = {"client_id", "client_secret", "refresh_token"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_string_append_printf(form, "&%s=", keys[i]);
        g_string_append_uri_escaped(form, field_text_or(login, keys[i], ""), NULL, FALSE);
    }
    g_autoptr(GBytes) body = g_string_free_to_bytes(form);
    const char *url = field_text_or(login, "token_uri", "https://oauth2.googleapis.com/token");
    ask(tokens, &(HttpService){.url = url},
        (HttpRequest){"POST", "", body, .content_type = "application/x-www-form-urlencoded"});
}

static void on_gcloud_end(void *data, const ErrandResult *result)
{
    GoogleTokens *tokens = data;
    tokens->errand = NULL;
    const char *token = g_strstrip(result->out);
    if (result->trouble)
        give_up(tokens, "%.400s", result->trouble);
    else if (!*token || strpbrk(token, " \n"))
        give_up(tokens, "gcloud printed no token");
    else
        settle(tokens, token, GCLOUD_TOKEN_S);
}

static void ask_gcloud(GoogleTokens *tokens, const char *const *argv)
{
    const char *const variables[] = {"CLOUDSDK_CORE_DISABLE_PROMPTS=1",
                                     "CLOUDSDK_CORE_CHECK_GCE_METADATA=false", NULL};
    ErrandOrder order = {argv, variables, .timeout_s = GCLOUD_TIMEOUT_S};
    tokens->errand = errand_start(tokens->loop, &order, on_gcloud_end, tokens);
}

static void use_file(GoogleTokens *tokens, const char *path)
{
    /* jansson's complaint may quote a secret. */
    json_auto_t *login = json_load_file(path, 0, NULL);
    if (!field_text(login, "type")) {
        give_up(tokens, "%s %s", path,
                g_file_test(path, G_FILE_TEST_EXISTS) ? "cannot be read as credentials"
                                                      : "does not exist");
    } else if (field_is(login, "type", "authorized_user")) {
        redeem_refresh_token(tokens, login);
    } else {
        tokens->fix = "a key, an impersonation or a federation needs gcloud on PATH, and a file "
                      "that `gcloud auth application-default print-access-token` accepts";
        ask_gcloud(tokens, (const char *[]){"gcloud", "auth", "application-default",
                                            "print-access-token", NULL});
    }
}

/* The source is chosen anew each time, so that a run notices a later login. */
static void refresh(GoogleTokens *tokens)
{
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".config", "gcloud", NULL);
    g_autofree char *login = g_build_filename(variable_or("CLOUDSDK_CONFIG", usual),
                                              "application_default_credentials.json", NULL);
    tokens->fix = "run `gcloud auth application-default login`";
    if (tokens->is_on_instance) {
        ask_metadata(tokens);
    } else if (variable_or(TOKEN_VARIABLE, NULL)) {
        tokens->fix = "renew or unset " TOKEN_VARIABLE;
        settle(tokens, g_getenv(TOKEN_VARIABLE), INFINITY);
    } else if (variable_or(FILE_VARIABLE, NULL)) {
        tokens->fix = "mend or unset " FILE_VARIABLE;
        use_file(tokens, g_getenv(FILE_VARIABLE));
    } else if (g_file_test(login, G_FILE_TEST_EXISTS)) {
        use_file(tokens, login);
    } else {
        ask_gcloud(tokens, (const char *[]){"gcloud", "auth", "print-access-token", NULL});
    }
}

const char *google_tokens_get(GoogleTokens *tokens, const char **trouble)
{
    if (!tokens->client && !tokens->errand && clock_unix_s() >= tokens->due_unix_s) {
        text_set(&tokens->token, NULL);
        text_set(&tokens->trouble, NULL);
        refresh(tokens);
    }
    *trouble = tokens->trouble;
    return tokens->token;
}

void google_tokens_reject(GoogleTokens *tokens, const char *token)
{
    if (g_strcmp0(token, tokens->token) == 0)
        tokens->due_unix_s = 0;
}

const char *google_tokens_fix(const GoogleTokens *tokens)
{
    return tokens->fix;
}

GoogleTokens *google_tokens_new(struct event_base *loop, bool is_on_instance, struct event *wake)
{
    GoogleTokens *tokens = g_new(GoogleTokens, 1);
    *tokens = (GoogleTokens){loop, wake, .is_on_instance = is_on_instance};
    return tokens;
}

void google_tokens_free(GoogleTokens *tokens)
{
    errand_cancel(tokens->errand);
    http_client_free(tokens->client);
    g_free(tokens->token);
    g_free(tokens->trouble);
    g_free(tokens);
}
