#include "store/away.h"

#include "base/fields.h"

#include <unistd.h>

#define AWAY_NAME "away"

static const char *const stage_names[] = {"alive", "ended", "recalled"};

Away *away_new(const char *kind, const char *directory)
{
    Away *away = g_new(Away, 1);
    *away = (Away){.kind = g_strdup(kind),
                   .name = g_strdup(""),
                   .directory = g_strdup(directory),
                   .status = -1,
                   .unstored_state = RUN_CRASHED,
                   .own = json_object()};
    return away;
}

Away *away_read(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, AWAY_NAME, NULL);
    json_auto_t *json = json_load_file(path, 0, NULL);
    if (!json)
        return NULL;
    g_autofree char *directory = g_uri_unescape_string(field_text_or(json, "directory", ""), NULL);
    Away *away = away_new(field_text_or(json, "kind", ""), directory ? directory : "");
    g_free(away->name);
    away->name = g_strdup(field_text_or(json, "name", ""));
    away->delay = g_strdup(field_text(json, "delay"));
    away->reason = g_strdup(field_text(json, "reason"));
    away->heard_unix_s = json_number_value(field(json, "heard"));
    away->status = (int)json_integer_value(field(json, "status"));
    for (AwayStage stage = 0; stage < G_N_ELEMENTS(stage_names); stage++)
        if (field_is(json, "stage", stage_names[stage]))
            away->stage = stage;
    for (RunState state = 0; state < RUN_STATE_COUNT; state++)
        if (field_is(json, "unstored_state", run_state_name(state)))
            away->unstored_state = state;
    json_object_update(away->own, field(json, "own"));
    return away;
}

bool away_write(const Away *away, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, AWAY_NAME, NULL);
    if (!away)
        return unlink(path) == 0 || fail_errno(error, "cannot remove %s", path);
    g_autofree char *directory = g_uri_escape_string(away->directory, "/", TRUE);
    json_auto_t *json =
        json_pack("{ss ss ss ss ss? sf si ss? ss sO}", "kind", away->kind, "name", away->name,
                  "directory", directory, "stage", stage_names[away->stage], "delay", away->delay,
                  "heard", away->heard_unix_s, "status", away->status, "reason", away->reason,
                  "unstored_state", run_state_name(away->unstored_state), "own", away->own);
    g_autofree char *text = json_dumps(json, JSON_INDENT(1));
    return g_file_set_contents(path, text, -1, error);
}

void away_free(Away *away)
{
    if (!away)
        return;
    g_free(away->kind);
    g_free(away->name);
    g_free(away->directory);
    g_free(away->delay);
    g_free(away->reason);
    json_decref(away->own);
    g_free(away);
}
