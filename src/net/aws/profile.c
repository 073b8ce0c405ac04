/* GKeyFile will not do for these files: it knows neither nested sections, nor ';' comments, nor a
 * byte order mark, and it quotes a bad line, which may hold a secret. */
#include "net/aws/profile.h"

#include "base/fields.h"
#include "base/text.h"

#include <string.h>

typedef struct {
    json_t *sections, *section;
    char *last_key;
    size_t last_indent;
} Reader;

const char *aws_variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

bool aws_is_true(const char *setting)
{
    return setting && g_ascii_strcasecmp(setting, "true") == 0;
}

char *aws_path(const char *path)
{
    if (!g_str_has_prefix(path, "~/"))
        return g_strdup(path);
    const char *home = aws_variable("HOME");
    return g_build_filename(home ? home : g_get_home_dir(), path + 2, NULL);
}

/* A file that cannot be read counts as empty, as it does for the AWS CLI. */
static char *read_text(const char *path)
{
    g_autofree char *bytes = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &bytes, &size, NULL))
        return g_strdup("");
    char *converted =
        g_str_has_prefix(bytes, "\xff\xfe") /* as PowerShell writes */
            ? g_utf16_to_utf8((gunichar2 *)bytes + 1, (glong)size / 2 - 1, NULL, NULL, NULL)
            : NULL;
    return converted
               ? converted
               : g_utf8_make_valid(bytes + (g_str_has_prefix(bytes, "\xef\xbb\xbf") ? 3 : 0), -1);
}

static void cut_comment(char *value)
{
    for (char *at = value; *at; at++)
        if (g_ascii_isspace(at[0]) && (at[1] == '#' || at[1] == ';'))
            at[1] = '\0';
}

/* The title's words may be quoted, and spaced in any way. */
static bool read_title(Reader *reader, char *line)
{
    char *end = strchr(line, ']');
    if (!end)
        return false;
    *end = '\0';
    g_auto(GStrv) words = NULL;
    g_autofree char *title = g_shell_parse_argv(line + 1, NULL, &words, NULL)
                                 ? g_strjoinv(" ", words)
                                 : g_strdup(line + 1);
    reader->section = field_map(reader->sections, title);
    text_set(&reader->last_key, NULL);
    return true;
}

static bool read_line(Reader *reader, char *line)
{
    size_t indent = strspn(line, " \t");
    g_strstrip(line);
    if (!*line || *line == '#' || *line == ';')
        return true;
    if (*line == '[')
        return read_title(reader, line);
    bool is_under = reader->last_key && indent > reader->last_indent;
    char *value = strpbrk(line, "=:");
    if (!value || !reader->section)
        return is_under; /* the rest of a long value */
    *value++ = '\0';
    g_autofree char *key = g_ascii_strdown(g_strstrip(line), -1);
    if (!g_str_equal(key, "credential_process"))
        cut_comment(value);
    json_t *owner = reader->section;
    if (is_under && !json_string_length(json_object_get(owner, reader->last_key))) {
        owner = field_map(owner, reader->last_key);
    } else {
        text_set(&reader->last_key, key);
        reader->last_indent = indent;
    }
    json_object_set_new(owner, key, json_string(g_strstrip(value)));
    return true;
}

/* The sections by title. */
static json_t *read_file(const char *path, GError **error)
{
    g_autofree char *text = read_text(path);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    Reader reader = {.sections = json_object()};
    for (int i = 0; lines[i] && reader.sections; i++) {
        if (read_line(&reader, lines[i]))
            continue;
        error_set(error, ERROR_MISTAKE, "%s:%d: expected [a section], or name = value under one",
                  path, i + 1);
        json_decref(g_steal_pointer(&reader.sections));
    }
    g_free(reader.last_key);
    return reader.sections;
}

static json_t *section(const json_t *sections, const char *kind, const char *name)
{
    g_autofree char *title = g_strconcat(kind, name, NULL);
    return json_incref(json_object_get(sections, title));
}

static bool fail_absent(const AwsProfile *profile, json_t *config, json_t *credentials,
                        GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const char *title;
    json_t *unused;
    json_object_foreach(config, title, unused)
    {
        if (g_str_has_prefix(title, "profile "))
            g_ptr_array_add(names, strchr(title, ' ') + 1);
    }
    json_object_foreach(credentials, title, unused)
    {
        g_ptr_array_add(names, (char *)title);
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *name = text_printable(profile->name);
    g_autofree char *hint = text_did_you_mean(profile->name, (const char **)names->pdata);
    return fail(error, ERROR_MISTAKE, "there is no AWS profile '%s'%s in %s or %s%s", name,
                profile->is_chosen ? "" : " (from AWS_PROFILE)", profile->config_path,
                profile->credentials_path,
                *hint ? hint : "; `aws configure list-profiles` lists them");
}

static bool pick_sections(AwsProfile *profile, json_t *config, json_t *credentials, GError **error)
{
    bool is_default = g_str_equal(profile->name, "default");
    profile->credentials = section(credentials, "", profile->name);
    profile->config = section(config, "profile ", profile->name);
    if (!profile->config && is_default)
        profile->config = section(config, "", profile->name);
    if (!profile->config && !profile->credentials && !is_default)
        return fail_absent(profile, config, credentials, error);
    const char *services = aws_profile_text(profile, "services");
    profile->services = services ? section(config, "services ", services) : NULL;
    return !services || profile->services ||
           fail(error, ERROR_MISTAKE, "%s: profile '%s' uses [services %s], which is not there",
                profile->config_path, profile->name, services);
}

static const char *variable_or(const char *name, const char *otherwise)
{
    return aws_variable(name) ? aws_variable(name) : otherwise;
}

AwsProfile *aws_profile_read(const char *chosen, GError **error)
{
    g_autoptr(AwsProfile) profile = g_new(AwsProfile, 1);
    *profile = (AwsProfile){
        .name = g_strdup(
            chosen ? chosen
                   : variable_or("AWS_PROFILE", variable_or("AWS_DEFAULT_PROFILE", "default"))),
        .is_chosen = chosen != NULL,
        .config_path = aws_path(variable_or("AWS_CONFIG_FILE", "~/.aws/config")),
        .credentials_path =
            aws_path(variable_or("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")),
    };
    json_auto_t *config = read_file(profile->config_path, error);
    json_auto_t *credentials = config ? read_file(profile->credentials_path, error) : NULL;
    if (!credentials || !pick_sections(profile, config, credentials, error))
        return NULL;
    return g_steal_pointer(&profile);
}

void aws_profile_free(AwsProfile *profile)
{
    if (!profile)
        return;
    g_free(profile->name);
    g_free(profile->config_path);
    g_free(profile->credentials_path);
    json_decref(profile->config);
    json_decref(profile->credentials);
    json_decref(profile->services);
    g_free(profile);
}

const char *aws_profile_text(const AwsProfile *profile, const char *key)
{
    return field_text_or(profile->credentials, key, field_text(profile->config, key));
}

const char *aws_profile_setting(const AwsProfile *profile, const char *variable, const char *key)
{
    return variable_or(variable, aws_profile_text(profile, key));
}
