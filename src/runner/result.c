#include "runner/result.h"

#include "base/fields.h"

#include <unistd.h>

enum { SIGNAL_STATUS_BASE = 128 };

void result_write(const char *folder, const RunResult *result, gint64 told)
{
    g_autofree char *path = g_build_filename(folder, RESULT_NAME, NULL);
    json_auto_t *json = json_pack(
        "{si si si sb sb sf so* sI}", "ending", result->ending, "signal", result->signal,
        "last_failed", result->last_failed, "has_launched", result->has_launched, "is_mistaken",
        result->is_mistaken, "skipped", result->skipped, "trouble",
        result->trouble ? field_valid_text(result->trouble) : NULL, "told", (json_int_t)told);
    g_autofree char *text = json_dumps(json, 0);
    g_file_set_contents(path, text, -1, NULL);
}

bool result_read(const char *folder, RunResult *result, gint64 *told)
{
    g_autofree char *path = g_build_filename(folder, RESULT_NAME, NULL);
    json_auto_t *json = json_load_file(path, 0, NULL);
    *result = (RunResult){.ending = (Ending)json_integer_value(field(json, "ending")),
                          .signal = (int)json_integer_value(field(json, "signal")),
                          .last_failed = json_integer_value(field(json, "last_failed")),
                          .has_launched = json_is_true(field(json, "has_launched")),
                          .is_mistaken = json_is_true(field(json, "is_mistaken")),
                          .skipped = json_number_value(field(json, "skipped")),
                          .trouble = g_strdup(field_text(json, "trouble"))};
    *told = json_integer_value(field(json, "told"));
    return json;
}

void result_forget(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, RESULT_NAME, NULL);
    unlink(path);
}

int result_exit_status(const RunResult *result, bool has_score)
{
    if (result->trouble)
        return result->ending == ENDING_NO_CAPACITY ? ERROR_CAPACITY
               : result->is_mistaken                ? ERROR_MISTAKE
                                                    : ERROR_FAILED;
    if (result->signal)
        return SIGNAL_STATUS_BASE + result->signal;
    return ending_is_planned(result->ending) && has_score ? 0 : ERROR_FAILED;
}
