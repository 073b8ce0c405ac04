#include "devices/selection.h"

#include "base/text.h"
#include "devices/devices.h"

#include <string.h>

static bool is_uuid(const char *word)
{
    return g_str_has_prefix(word, "GPU-") || g_str_has_prefix(word, "MIG-");
}

static guint64 number_of(const Gpu *gpu)
{
    return g_ascii_strtoull(gpu->id, NULL, 10);
}

static bool read_number(const char *word, guint64 *number)
{
    return g_ascii_string_to_unsigned(word, 10, 0, G_MAXUINT, number, NULL);
}

/* What a number, a slice's id or a UUID names. Nothing, if a UUID's beginning fits several. */
static GpuSet find_word(const Machine *machine, const char *word)
{
    guint64 number;
    bool is_number = read_number(word, &number);
    GpuSet set = 0;
    for (guint i = 0; i < machine->n_gpus; i++) {
        const Gpu *gpu = &machine->gpus[i];
        if (g_str_equal(gpu->id, word) || (*word && g_str_equal(gpu->uuid, word)))
            return GPU_BIT(i);
        if (is_number ? number_of(gpu) == number
                      : is_uuid(word) && g_str_has_prefix(gpu->uuid, word))
            set |= GPU_BIT(i);
    }
    return is_number || __builtin_popcountll(set) == 1 ? set : 0;
}

/* What "2-5" names. Nothing, unless both ends are there. */
static GpuSet find_range(const Machine *machine, const char *word)
{
    g_auto(GStrv) ends = g_strsplit(word, "-", 2);
    guint64 low, high;
    if (g_strv_length(ends) != 2 || !read_number(ends[0], &low) || !read_number(ends[1], &high) ||
        !find_word(machine, ends[0]) || !find_word(machine, ends[1]))
        return 0;
    GpuSet set = 0;
    for (guint i = 0; i < machine->n_gpus; i++)
        if (low <= number_of(&machine->gpus[i]) && number_of(&machine->gpus[i]) <= high)
            set |= GPU_BIT(i);
    return set;
}

bool selection_hides_all(const char *visible)
{
    if (!visible)
        return false;
    visible += strspn(visible, " ");
    return !g_ascii_isdigit(*visible) && !is_uuid(visible);
}

void selection_hide(Machine *machine, const char *visible)
{
    if (!visible)
        return;
    g_auto(GStrv) words = g_strsplit(visible, ",", -1);
    GpuSet shown = 0;
    for (char **word = words; *word; word++) {
        GpuSet found = find_word(machine, g_strstrip(*word));
        if (!found) /* CUDA reads no further */
            break;
        shown |= found;
    }
    for (guint i = 0; i < machine->n_gpus; i++)
        machine->gpus[i].is_hidden = !(shown & GPU_BIT(i));
}

static GpuSet visible_gpus(const Machine *machine)
{
    GpuSet set = 0;
    for (guint i = 0; i < machine->n_gpus; i++)
        if (!machine->gpus[i].is_hidden)
            set |= GPU_BIT(i);
    return set;
}

static bool refuse_word(const Machine *machine, const char *word, GpuSet hidden, GError **error)
{
    g_autofree char *shown = text_printable(word);
    GpuSet visible = visible_gpus(machine);
    g_autofree char *choices = machine_name_gpus(machine, visible);
    g_autofree char *advice = visible ? g_strdup_printf("choose from %s, or say all", choices)
                                      : g_strdup("no GPU is visible here");
    if (!hidden)
        return fail(error, ERROR_MISTAKE, "'%s' names no GPU%s; %s", shown,
                    is_uuid(word) ? ", or several" : "", advice);
    g_autofree char *names = machine_name_gpus(machine, hidden);
    return fail(error, ERROR_MISTAKE, "CUDA_VISIBLE_DEVICES hides GPU %s; %s", names, advice);
}

bool machine_select_gpus(const Machine *machine, const char *text, GpuSet *set, GError **error)
{
    GpuSet visible = visible_gpus(machine), chosen = 0;
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    if (!*words)
        return refuse_word(machine, text, 0, error);
    for (char **at = words; *at; at++) {
        const char *word = g_strstrip(*at);
        bool is_all = g_str_equal(word, "all");
        GpuSet found = is_all ? visible : find_word(machine, word) | find_range(machine, word);
        if ((!found && !is_all) || found & ~visible)
            return refuse_word(machine, word, found & ~visible, error);
        chosen |= found;
    }
    *set = chosen;
    return true;
}

char *machine_name_gpus(const Machine *machine, GpuSet set)
{
    GString *names = g_string_new(NULL);
    const Gpu *gpus = machine->gpus;
    for (guint i = 0; i < machine->n_gpus; i++) {
        if (!(set & GPU_BIT(i)))
            continue;
        g_string_append_printf(names, "%s%s", names->len ? "," : "", gpus[i].id);
        guint first = i;
        while (i + 1 < machine->n_gpus && set & GPU_BIT(i + 1) && !gpus[i].is_slice &&
               !gpus[i + 1].is_slice)
            i++;
        if (i > first)
            g_string_append_printf(names, "-%s", gpus[i].id);
    }
    return g_string_free(names, FALSE);
}
