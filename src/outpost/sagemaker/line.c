#include "outpost/sagemaker/line.h"

#include "backends/sagemaker/description.h"
#include "backends/sagemaker/request.h"
#include "base/fields.h"
#include "base/text.h"
#include "store/home.h"
#include "trial/layout.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

Line *line_open(const Experiment *experiment, const char *region, GError **error)
{
    g_autoptr(Line) line = g_new(Line, 1);
    *line = (Line){experiment->spec, g_strconcat("besom-", experiment->uid, NULL),
                   .loop = event_base_new()};
    Spec there = *experiment->spec;
    there.backend.region = region ? (char *)region : there.backend.region;
    line->aws = sagemaker_connect(&there, line->loop, error);
    return line->aws ? g_steal_pointer(&line) : NULL;
}

static void forget_reply(Line *line)
{
    g_clear_pointer(&line->code, g_free);
    g_clear_pointer(&line->trouble, g_free);
    g_clear_pointer(&line->json, json_decref);
    g_clear_pointer(&line->body, g_bytes_unref);
}

void line_close(Line *line)
{
    forget_reply(line);
    g_clear_pointer(&line->aws, aws_free);
    event_base_free(line->loop);
    g_free(line->prefix);
    g_free(line);
}

void line_hear(void *data, const AwsReply *reply)
{
    Line *line = data;
    forget_reply(line);
    line->verdict = reply->verdict;
    line->follows_lost_reply = reply->follows_lost_reply;
    line->code = g_strdup(reply->code);
    line->trouble = g_strdup(reply->trouble);
    line->json = json_incref(reply->json);
    line->body = g_bytes_new(reply->body, reply->size);
    event_base_loopbreak(line->loop);
}

bool line_wait(Line *line, GError **error)
{
    sighandler_t before = signal(SIGPIPE, SIG_IGN);
    event_base_loop(line->loop, EVLOOP_NO_EXIT_ON_EMPTY);
    signal(SIGPIPE, before);
    bool is_mistake = line->verdict == AWS_DENIED || line->verdict == AWS_REFUSED;
    return line->verdict == AWS_OK ||
           fail(error, is_mistake ? ERROR_MISTAKE : ERROR_FAILED, "%s", line->trouble);
}

/* As line_wait, but a refusal passes that says that there is no such object or job. */
static bool wait_unless_absent(Line *line, GError **error)
{
    g_autoptr(GError) trouble = NULL;
    if (line_wait(line, &trouble) || g_str_equal(line->code, "NoSuchKey") ||
        description_is_absent(line->code))
        return true;
    g_propagate_error(error, g_steal_pointer(&trouble));
    return false;
}

bool line_ask(Line *line, const char *operation, json_t *input, GError **error)
{
    aws_ask(line->aws, &line->call, AWS_SAGEMAKER, operation, input, line_hear, line);
    return line_wait(line, error);
}

bool line_describe(Line *line, const char *name, json_t **job, GError **error)
{
    aws_ask(line->aws, &line->call, AWS_SAGEMAKER, "DescribeTrainingJob",
            json_pack("{ss}", "TrainingJobName", name), line_hear, line);
    bool is_answered = wait_unless_absent(line, error);
    *job = line->verdict == AWS_OK ? json_incref(line->json) : NULL;
    return is_answered;
}

char *line_uri(const Line *line, const char *path)
{
    return request_uri(line->spec, line->prefix, "%s", path);
}

bool line_put(Line *line, const char *path, GBytes *content, GError **error)
{
    g_autofree char *uri = line_uri(line, path);
    s3_put(line->aws, &line->call, uri, content, line_hear, line);
    return line_wait(line, error);
}

bool line_put_json(Line *line, const char *path, const json_t *json, GError **error)
{
    char *text = json_dumps(json, 0);
    g_autoptr(GBytes) content = g_bytes_new_take(text, strlen(text));
    return line_put(line, path, content, error);
}

/* The verdict tells whether it is there. */
static bool get(Line *line, const char *path, GError **error)
{
    g_autofree char *uri = line_uri(line, path);
    s3_get(line->aws, &line->call, uri, line_hear, line);
    return wait_unless_absent(line, error);
}

bool line_get_json(Line *line, const char *path, const char *job, json_t **json, GError **error)
{
    bool is_answered = get(line, path, error);
    json_auto_t *found =
        json_loadb(g_bytes_get_data(line->body, NULL), g_bytes_get_size(line->body), 0, NULL);
    *json = field_is(found, "job", job) ? json_incref(found) : NULL;
    return is_answered;
}

static json_t *list(Line *line, const char *path, GError **error)
{
    g_autofree char *uri = line_uri(line, path);
    s3_list(line->aws, &line->call, uri, line_hear, line);
    return line_wait(line, error) ? json_incref(line->json) : NULL;
}

bool line_remove(Line *line, const char *path, GError **error)
{
    json_auto_t *objects = list(line, path, error);
    for (size_t i = 0; i < json_array_size(objects); i++) {
        s3_delete(line->aws, &line->call, field_text(json_array_get(objects, i), "uri"), line_hear,
                  line);
        if (!line_wait(line, error))
            return false;
    }
    return objects;
}

bool line_push(Line *line, const char *folder, const char *name, GError **error)
{
    g_autofree char *file = g_build_filename(folder, name, NULL);
    g_autofree char *path = g_strconcat(LINE_FOLDER, name, NULL);
    char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(file, &text, &size, NULL))
        return !g_file_test(file, G_FILE_TEST_EXISTS) ||
               fail(error, ERROR_FAILED, "cannot read %s", file);
    g_autoptr(GBytes) content = g_bytes_new_take(text, size);
    return line_put(line, path, content, error);
}

bool line_pull(Line *line, const char *folder, const char *name, GError **error)
{
    g_autofree char *file = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(file);
    g_autofree char *path = g_strconcat(LINE_FOLDER, name, NULL);
    if (!get(line, path, error))
        return false;
    if (line->verdict != AWS_OK)
        return true;
    g_mkdir_with_parents(parent, 0777);
    return g_file_set_contents(file, g_bytes_get_data(line->body, NULL),
                               (gssize)g_bytes_get_size(line->body), error);
}

static json_int_t size_of(const char *folder, const char *name)
{
    g_autofree char *file = g_build_filename(folder, name, NULL);
    struct stat status;
    return stat(file, &status) == 0 ? status.st_size : 0;
}

/* Others may write to the bucket, so a key is no path to trust. */
static bool is_log(const char *name)
{
    return g_str_equal(name, TUNER_LOG_NAME) ||
           g_regex_match_simple("^trials/\\d+/output\\.log\\z", name, G_REGEX_RAW, 0);
}

bool line_pull_logs(Line *line, const char *folder, const char *start, GError **error)
{
    g_autofree char *path = g_strconcat(LINE_FOLDER, start, NULL);
    g_autofree char *top = line_uri(line, LINE_FOLDER);
    json_auto_t *objects = list(line, path, error);
    for (size_t i = 0; i < json_array_size(objects); i++) {
        const json_t *object = json_array_get(objects, i);
        const char *uri = field_text_or(object, "uri", "");
        const char *name = g_str_has_prefix(uri, top) ? uri + strlen(top) : "";
        if (is_log(name) && json_integer_value(field(object, "size")) != size_of(folder, name) &&
            !line_pull(line, folder, name, error))
            return false;
    }
    return objects;
}

static bool push_log(Line *line, const char *folder, const char *name, json_t *sizes,
                     GError **error)
{
    json_int_t size = size_of(folder, name);
    if (size == json_integer_value(json_object_get(sizes, name)) || !is_log(name))
        return true;
    return (!line || line_push(line, folder, name, error)) &&
           json_object_set_new(sizes, name, json_integer(size)) == 0;
}

bool line_push_logs(Line *line, const char *folder, json_t *sizes, GError **error)
{
    g_autofree char *trials = g_build_filename(folder, "trials", NULL);
    g_autoptr(GDir) entries = g_dir_open(trials, 0, NULL);
    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        g_autofree char *trial = g_build_filename("trials", entry, NULL);
        g_autofree char *name = trial_log_path(trial);
        if (!push_log(line, folder, name, sizes, error))
            return false;
    }
    return push_log(line, folder, TUNER_LOG_NAME, sizes, error);
}
