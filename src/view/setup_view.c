#include "view/setup_view.h"

#include "base/json.h"
#include "base/number.h"
#include "spec/render.h"
#include "view/json_view.h"

#include <math.h>

static void put_parameter(GString *out, const Param *param)
{
    static const char *const kinds[] = {[PARAM_FLOAT] = "float",
                                        [PARAM_INT] = "int",
                                        [PARAM_CHOICE] = "choice",
                                        [PARAM_SWITCH] = "switch",
                                        [PARAM_CONSTANT] = "constant"};
    g_string_append_c(out, '{');
    json_put_text_at(out, "name", param->name);
    json_put_text_at(out, "kind", kinds[param->kind]);
    json_put_bool_at(out, "conditional", param->conditional);
    if (param_is_range(param)) {
        json_put_number_at(out, "low", param->low);
        json_put_number_at(out, "high", param->high);
        json_put_number_at(out, "step", param->step ? param->step : NAN);
        json_put_bool_at(out, "log", param->log);
    } else {
        g_string_append(out, ", \"choices\": [");
        for (guint i = 0; i < param->n_choices; i++)
            render_json_value(json_next_item(out), param, i);
        g_string_append_c(out, ']');
        json_put_bool_at(out, "ordered", param->ordered);
    }
    g_string_append_c(out, '}');
}

static void put_parameters(GString *out, const Space *space)
{
    g_string_append(out, ", \"parameters\": [");
    for (guint i = 0; i < space->n_params; i++)
        put_parameter(json_next_item(out), &space->params[i]);
    g_string_append_c(out, ']');
}

static void put_setting(GString *out, const char *key, bool is_set, NumberText value)
{
    json_put_text_at(out, key, is_set ? value.text : NULL);
}

static void put_settings(GString *out, const Spec *spec)
{
    const Budget *budget = &spec->budget;
    g_string_append(out, ", \"settings\": {");
    put_setting(out, "parallel", spec->parallel,
                spec->parallel == PARALLEL_WHAT_FITS ? (NumberText){"max"}
                                                     : number_exact(spec->parallel));
    put_setting(out, "trials", budget->trials, number_exact(budget->trials));
    put_setting(out, "time", budget->time_s, number_duration(budget->time_s));
    put_setting(out, "cost", budget->cost, number_exact(budget->cost));
    put_setting(out, "target", !isnan(budget->target), number_exact(budget->target));
    put_setting(out, "retries", true, number_exact(spec->retries));
    put_setting(out, "trial_timeout", spec->trial_timeout_s,
                number_duration(spec->trial_timeout_s));
    put_setting(out, "grace", true, number_duration(spec->grace_s));
    put_setting(out, "wait_timeout", spec->wait_timeout_s, number_duration(spec->wait_timeout_s));
    g_string_append_c(out, '}');
}

bool setup_view_experiment(GString *out, const Experiment *experiment, GError **error)
{
    if (!json_view_open_experiment(out, experiment, error))
        return false;
    json_view_whereabouts(out, experiment);
    put_parameters(out, &experiment->spec->space);
    put_settings(out, experiment->spec);
    json_put_text_at(out, "file", experiment->spec_yaml);
    g_string_append_c(out, '}');
    return true;
}

bool setup_view_public(GString *out, const Experiment *experiment, GError **error)
{
    if (!json_view_open_experiment(out, experiment, error))
        return false;
    put_parameters(out, &experiment->spec->space);
    g_string_append_c(out, '}');
    return true;
}
