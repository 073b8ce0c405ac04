/* What the devices say of this machine, on its way to the core and the launcher. */
#include "runner/state.h"

static const double NVML_PATIENCE_S = 3;

static bool is_driver_silent(const Runner *runner)
{
    return runner->launcher && devices_stuck_s(runner->setup.capacity->devices) > NVML_PATIENCE_S;
}

static void tell_of_machine(Runner *runner, Sighting sighting)
{
    Machine machine = *sighting.machine;
    GpuSet was_lost = runner->lost;
    runner->is_driver_silent = is_driver_silent(runner);
    runner->lost = 0;
    for (guint i = 0; i < machine.n_gpus; i++) {
        if (machine.gpus[i].condition == GPU_LOST)
            runner->lost |= GPU_BIT(i);
        else if (runner->is_driver_silent)
            machine.gpus[i].condition = GPU_SILENT;
    }
    /* First, so that the core never judges the smaller machine by the larger one's sizing. */
    if (runner->lost != was_lost)
        runner_resize(runner, 0);
    sighting.machine = &machine;
    runner_handle(runner, (Event){EVENT_SURVEYED, .sighting = &sighting});
}

void surveys_check_driver(Runner *runner)
{
    if (is_driver_silent(runner) && !runner->is_driver_silent) {
        tell_of_machine(runner, (Sighting){.machine = runner->setup.capacity->offer.machine});
        launcher_give_up_on_answers(runner->launcher);
    }
}

void surveys_take_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Runner *runner = data;
    Devices *devices = runner->setup.capacity->devices;
    const Survey *survey = devices_take_survey(devices);
    if (!survey)
        return;
    Sighting sighting = {survey->machine, (Usage *)survey->usages->data, survey->usages->len,
                         survey->has_memory};
    tell_of_machine(runner, sighting);
    for (guint i = 0; i < survey->answers->len; i++)
        launcher_on_answer(runner->launcher, &g_array_index(survey->answers, Answer, i));
    devices_end_survey(devices);
}
