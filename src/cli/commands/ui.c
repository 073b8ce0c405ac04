#include "base/json.h"
#include "cli/dashboard.h"
#include "cli/show/describe.h"
#include "store/home.h"
#include "web/server.h"

#include <stdio.h>
#include <string.h>

static void announce(const Call *call, const Doorway *doorway)
{
    g_autofree char *link = dashboard_link(doorway), *home = home_path();
    g_autofree char *shown = describe_path(home);
    const char *port = strrchr(doorway->url, ':') + 1;
    fprintf(stderr,
            "serving the experiments in %s until Ctrl-C; whoever has the link can steer them\n",
            shown);
    if (!doorway->is_loopback)
        fputs("besom: this is plain HTTP, so whoever can watch the network can read the token; an "
              "ssh tunnel is safer\n",
              stderr);
    else if (g_getenv("SSH_CONNECTION"))
        fprintf(stderr, "to open it on your own machine, first run there: ssh -NL %s:%s:%s %s\n",
                port, doorway->host, port, g_get_host_name());

    g_autoptr(GString) json = g_string_new("{");
    json_put_text_at(json, "link", link);
    json_put_text_at(json, "url", doorway->url);
    json_put_text_at(json, "token", doorway->token);
    puts(call_flag(call, "json") ? g_string_append_c(json, '}')->str : link);
    fflush(stdout);
}

static int ui(const Call *call, GError **error)
{
    const char *given = call_flag(call, "port");
    gint64 port = DOORWAY_USUAL_PORT;
    if (given && !g_ascii_string_to_signed(given, 10, 0, G_MAXUINT16, &port, NULL)) {
        error_set(error, ERROR_MISTAKE,
                  "--port: expected a number up to 65535, or 0 for any, but got '%s'", given);
        return ERROR_MISTAKE;
    }
    g_autoptr(Doorway) doorway =
        doorway_open(call_flag(call, "host"), (int)port, call_flag(call, "allow-host"), error);
    if (!doorway)
        return ERROR_MISTAKE;
    Server *server = server_open(doorway, error);
    if (!server)
        return ERROR_FAILED;
    announce(call, doorway);
    return 128 + server_run(server, -1);
}

const Command command_ui = {
    .name = "ui",
    .usage = "[flags]",
    .summary = "Serve the dashboard and the HTTP API, and print their link",
    .examples = "  besom ui\n"
                "  besom ui --port 9000 --json\n",
    .flags =
        (const Flag[]){
            {"port", 0, "N", "The port; 0 for any (default: the first free one from 8642)"},
            {"host", 0, "ADDRESS", "Listen there, and not on loopback"},
            {"allow-host", 0, "NAMES", "Also answer to these names, such as a proxy's"},
            FLAG_JSON,
            {0}},
    .run = ui,
};
