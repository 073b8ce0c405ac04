#include "outpost/cluster/machine.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/number.h"
#include "base/text.h"
#include "outpost/cluster/agent.h"
#include "outpost/cluster/ssh.h"

#include <math.h>
#include <string.h>

#define OWN_NAME "launched.json" /* the last order */

static const double LISTED_WITHIN_S = 60, REMIND_S = 20, WAIT_S_MIN = 60, NEGLECT_S_MIN = 300;
static const double PAUSE_S_MIN = 0.2, PAUSE_S_MAX = 3;
enum { WATCH_S = 30, NEGLECT_S_MAX = 86400, CONSOLE_LINES = 15 };

double machine_neglect_s(const Cluster *cluster)
{
    return CLAMP(ceil(cluster->head_idle_timeout_s), NEGLECT_S_MIN, NEGLECT_S_MAX);
}

/* The scaler stops an idle head. This does it where there is no scaler: after a set-up that was cut
 * short, or a reboot. GCE runs the script at every boot, and cloud-init what is in `per-boot`. */
static char *watch_script(const Cluster *cluster)
{
    g_autofree char *user = g_shell_quote(cluster->ssh_user);
    return g_strdup_printf(
        "mkdir -p /var/lib/cloud/scripts/per-boot\n"
        "watch=/var/lib/cloud/scripts/per-boot/besom-watch\n"
        "cat >$watch.new <<'END'\n"
        "#!/bin/sh\n"
        "[ \"$1\" ] || exec setsid -f flock -n /run/besom-watch \"$0\" now <&- >/dev/null 2>&1\n"
        "is_held() { [ -e \"$folder/$2\" ] && ! flock -n \"$1\" \"$folder/$2\" true; }\n"
        "quiet=0\n"
        "while sleep %d; do\n"
        "    folder=$(getent passwd %s | cut -d: -f6)/" HEAD_FOLDER "\n"
        "    quiet=$((quiet + %d))\n"
        "    if is_held -s " AGENT_KEEPER_NAME " || is_held -x " HEAD_HOLD_NAME
        " || [ \"$(who)\" ]; then\n"
        "        quiet=0\n"
        "    fi\n"
        "    [ $quiet -lt %.0f ] || poweroff\n"
        "done\n"
        "END\n"
        "chmod 755 $watch.new && mv $watch.new $watch && $watch\n",
        WATCH_S, user, WATCH_S, machine_neglect_s(cluster));
}

static void pause_since(double began_s)
{
    double pause_s = CLAMP((clock_steady_s() - began_s) / 10, PAUSE_S_MIN, PAUSE_S_MAX);
    g_usleep((gulong)(pause_s * G_USEC_PER_SEC));
}

/* NULL unless a head may have been launched that the cloud does not list yet. */
static json_t *recent_order(const Site *site)
{
    json_auto_t *order = site_read(site, MACHINE_ORDER_NAME);
    double age_s = clock_unix_s() - json_number_value(field(order, "sent"));
    return order && fabs(age_s) < LISTED_WITHIN_S ? json_incref(order) : NULL;
}

bool machine_list(Site *site, GError **error)
{
    double began_s = clock_steady_s();
    for (bool is_told = false; site_list(site, error); is_told = true, pause_since(began_s)) {
        json_auto_t *order = site->head.id ? NULL : recent_order(site);
        if (!order)
            return true;
        if (!is_told)
            site_say(site, "waiting for the cloud to list the head that was just asked for");
    }
    return false;
}

/* Takes over `order`, which is on the disk before it is sent. */
static bool send_order(Site *site, json_t *order, GError **error)
{
    json_auto_t *owned = order;
    g_autofree char *script = watch_script(site->cluster);
    json_object_set_new(owned, "sent", json_real(clock_unix_s()));
    if (!site_write(site, MACHINE_ORDER_NAME, owned, error) ||
        !site_write(site, OWN_NAME, owned, error))
        return false;
    bool is_sent = site_launch(site,
                               &(Order){field_text(owned, "token"), &site->cluster->head,
                                        field_text(owned, "zone"), 1, script},
                               error);
    if (site->verdict == CLOUD_NO_STOCK || site->verdict == CLOUD_NO_QUOTA)
        site_write(site, MACHINE_ORDER_NAME, NULL, NULL);
    return is_sent;
}

bool machine_is_own(const Site *site)
{
    json_auto_t *order = site_read(site, OWN_NAME);
    return site->head.token && field_is(order, "token", site->head.token);
}

static bool launch(Site *site, GError **error)
{
    /* A repeated order launches nothing twice. It is refused if the file has changed since. */
    json_t *earlier = recent_order(site);
    if (earlier && !send_order(site, earlier, NULL) && !machine_list(site, error))
        return false;
    const json_t *zones = field(site->facts, "zones");
    for (size_t i = 0; !site->head.id && i < json_array_size(zones); i++) {
        g_autofree char *token = order_draw_token();
        g_autoptr(GError) refusal = NULL;
        if (send_order(site, json_pack("{ss sO}", "token", token, "zone", json_array_get(zones, i)),
                       &refusal))
            break;
        if (site->verdict == CLOUD_REFUSED)
            site_write(site, MACHINE_ORDER_NAME, NULL, NULL);
        if (site->verdict != CLOUD_NO_STOCK || i + 1 == json_array_size(zones))
            return fail(error, refusal->code, "%s%s", refusal->message,
                        site->verdict == CLOUD_UNSURE
                            ? "; it may have been launched, which `besom cluster status` shows"
                        : site->verdict == CLOUD_NO_STOCK
                            ? "; try later, or give the head another type or more zones"
                            : "");
        site_say(site, "%s", refusal->message);
    }
    return site->head.id || fail(error, ERROR_FAILED, "the head was deleted at its launch");
}

static void show_console(Site *site)
{
    g_autofree char *text = site_console(site);
    g_auto(GStrv) lines = g_strsplit(text ? g_strstrip(text) : "", "\n", -1);
    guint count = g_strv_length(lines);
    if (count > 0)
        site_say(site, "the end of the head's console:");
    for (guint i = count - MIN(count, CONSOLE_LINES); i < count; i++) {
        g_autofree char *shown = text_as_shown(lines[i]);
        site_say(site, "  %s", shown);
    }
}

typedef struct {
    const char *id;
    double began_s, told_s, started_s;
    const char *goal;
    char *detail;
} Wait;

/* Someone else's `up` was quicker. */
static bool give_way(Site *site, Wait *wait, GError **error)
{
    for (guint i = 0; i < site->machines->len; i++) {
        const CloudMachine *machine = &g_array_index(site->machines, CloudMachine, i);
        if (!g_str_equal(machine->id, wait->id) || g_str_equal(site->head.id, wait->id))
            continue;
        site_say(site, "%s was launched first, so %s is removed", site->head.id, wait->id);
        wait->id = "";
        return site_change(site, SITE_REMOVE, machine, error);
    }
    return true;
}

/* Sets `goal` to what is still to happen, or to NULL once ssh gets in. */
static bool advance(Site *site, Wait *wait, GError **error)
{
    const CloudMachine *head = &site->head;
    g_autoptr(GError) complaint = NULL;
    json_auto_t *order = recent_order(site);
    if (!head->id && !order)
        return fail(error, ERROR_FAILED, "the head has been deleted meanwhile; try again");
    if (head->id && head->state == MACHINE_STOPPED &&
        clock_steady_s() > wait->started_s + REMIND_S) {
        wait->started_s = clock_steady_s();
        if (!site_change(site, SITE_START, head, error))
            return false;
    }
    wait->goal = !head->id || head->state != MACHINE_RUNNING ? "the head to start"
                 : !ssh_address(site)                        ? "the head to get a public address"
                                                             : "ssh to get in";
    if (head->id && head->state == MACHINE_STOPPING)
        wait->goal = "the head to stop, so that it can be started";
    if (!head->id || head->state != MACHINE_RUNNING || !ssh_address(site))
        return true;
    int status = ssh_run(site, "true", NULL, &complaint);
    text_set(&wait->detail, complaint ? complaint->message : NULL);
    if (status == 0)
        wait->goal = NULL;
    if (status < 0)
        g_propagate_error(error, g_steal_pointer(&complaint));
    else if (status > 0 && strstr(wait->detail, "Host key verification failed"))
        return fail(error, ERROR_FAILED,
                    "the machine at %s does not have the key that %s had; if you changed that, "
                    "delete %s/known_hosts",
                    ssh_address(site), head->id, site->folder);
    return status >= 0;
}

static bool fail_late(Site *site, const Wait *wait, GError **error)
{
    const char *detail = wait->detail ? wait->detail : "";
    if (site->head.id)
        show_console(site);
    return fail(error, ERROR_CAPACITY, "waited %s for %s%s%s; %s",
                number_duration(round(clock_steady_s() - wait->began_s)).text, wait->goal,
                *detail ? ": " : "", detail,
                strstr(detail, "denied") ? "check auth.ssh_user, and that the key is the one that "
                                           "the head was launched with"
                                         : "check the image, the network and use_internal_ips");
}

/* `own_id`: the head that this command launched; or "". */
static bool await_ssh(Site *site, const char *own_id, GError **error)
{
    Wait wait = {own_id, clock_steady_s(), .started_s = -INFINITY};
    double up_s =
        site->head.state == MACHINE_RUNNING ? clock_unix_s() - site->head.launched_unix_s : 0;
    double until_s = wait.began_s + fmax(site->cluster->boot_timeout_s - up_s, WAIT_S_MIN);
    bool is_well = true;
    for (const char *told = NULL; (is_well = advance(site, &wait, error)) && wait.goal;) {
        double now_s = clock_steady_s();
        if (wait.goal != told || now_s > wait.told_s + REMIND_S) {
            bool has_detail = wait.goal == told && wait.detail;
            site_say(site, "waiting for %s%s%s", wait.goal, has_detail ? ": " : "",
                     has_detail ? wait.detail : "");
            told = wait.goal;
            wait.told_s = now_s;
        }
        pause_since(wait.began_s);
        is_well = (now_s < until_s || fail_late(site, &wait, error)) && site_list(site, error) &&
                  give_way(site, &wait, error);
        if (!is_well)
            break;
    }
    g_free(wait.detail);
    return is_well && site_remember(site, error);
}

bool machine_provide(Site *site, bool *was_off, GError **error)
{
    if (!site_list(site, error))
        return false;
    bool is_new = !site->head.id;
    *was_off = is_new || site->head.state != MACHINE_RUNNING;
    if (is_new && !launch(site, error))
        return false;
    g_autofree char *own_id = g_strdup(is_new ? site->head.id : "");
    double price = site->supply.prices[site->cluster->n_types];
    if (*was_off)
        site_say(site, "%s the head, %s in %s%s%s%s", is_new ? "launched" : "starting",
                 site->head.id, site->head.zone, isnan(price) ? "" : ", at ",
                 isnan(price) ? "" : number_dollars(price).text, isnan(price) ? "" : " an hour");
    if (is_new)
        site->head.state = MACHINE_STARTING; /* until a list shows that it is the only one */
    /* The order stays, since a head that one list has shown may be missing from the next. */
    return await_ssh(site, own_id, error);
}

bool machine_wake(Site *site, const char *purpose, GError **error)
{
    if (site->head.state == MACHINE_RUNNING && ssh_address(site))
        return site_remember(site, error);
    bool was_off = site->head.state == MACHINE_STOPPED || site->head.state == MACHINE_STOPPING;
    if (was_off)
        site_say(site, "the head of the cluster %s has stopped; starting it %s",
                 site->cluster->name, purpose);
    if (!await_ssh(site, "", error)) {
        if (was_off && site->head.id && !site_change(site, SITE_STOP, &site->head, NULL))
            site_say(site, "the head, %s, could not be stopped again", site->head.id);
        return false;
    }
    json_decref(ssh_ask(site, &(Inquiry){.request = json_pack("{ss}", "do", "wake")}, NULL));
    return true;
}
