#include "metrics/vocabulary.h"

#include <string.h>

enum { SLOTS = 1024 }; /* far more than there are words, so that most misses take one look */

/* In lower case, each followed by a space. */
static const char *const words_by_kind[] = {
    [WORD_PLAIN] = "",
    [WORD_EPOCH] = "ep epoch round episode generation ",
    [WORD_STEP] = "itr step iter iteration global_step training_iteration ",
    [WORD_BATCH] = "batch batch_idx ",
    [WORD_FOLD] = "fold ",
    [WORD_SCOPE] = "val dev test eval train valid testing training validation validating "
                   "evaluation evaluating ",
    [WORD_SETTINGS] = "args config params hparams arguments namespace hyperparameters ",
    [WORD_VARIANT] = "mean avg average median std min max minimum maximum lowest highest worst "
                     "sum total overall running moving smoothed ema swa macro micro weighted "
                     "balanced normalized scaled raw log relative top class initial final last "
                     "baseline target holdout oof oob cv ensemble teacher student generator "
                     "discriminator gen disc real fake actor critic policy value entropy aux "
                     "auxiliary reconstruction recon kl reg regularization classification cls box "
                     "mask content style clean robust adversarial ",
    [WORD_ASIDE] = "per every since ",
    [WORD_REMARK] = "best previous prev improved saving saved loading loaded restoring restored "
                    "resuming resumed warn warning ",
    [WORD_NOISE] = "info debug notice fatal critical am pm utc s ms sec secs seconds mins minutes "
                   "hrs hours kb mb gb kib mib gib it/s s/it ",
};

typedef struct {
    const char *text;
    guint8 size, kind;
} Slot;

static Slot slots[SLOTS];

static bool holds(const Slot *slot, const char *word, size_t size)
{
    size_t same = 0;
    while (slot->size == size && same < size && (word[same] | 0x20) == (slot->text[same] | 0x20))
        same++;
    return same == size;
}

/* The word's slot, or the empty one where it would go. It hashes a span in place, which a
 * GHashTable cannot. */
static Slot *find_slot(const char *word, size_t size)
{
    guint at = ((word[0] & 31) * 97 + (word[size / 2] & 31) * 29 + (word[size - 1] & 31)) * 7;
    for (at += size * 131; slots[at % SLOTS].text && !holds(&slots[at % SLOTS], word, size);)
        at++;
    return &slots[at % SLOTS];
}

static __attribute__((constructor)) void fill_slots(void)
{
    for (size_t kind = 0; kind < G_N_ELEMENTS(words_by_kind); kind++) {
        for (const char *word = words_by_kind[kind], *end; *word; word = end + 1) {
            end = strchr(word, ' ');
            *find_slot(word, end - word) = (Slot){word, end - word, kind};
        }
    }
}

WordKind word_kind(Span word)
{
    size_t size = word.end - word.start;
    return size == 0 || size > WORD_BYTES_MAX ? WORD_PLAIN : find_slot(word.start, size)->kind;
}

bool words_include(Span text, WordKind kind)
{
    for (Span part = {text.start, text.start}; part.start < text.end; part.start = ++part.end) {
        while (part.end < text.end && is_letter(*part.end))
            part.end++;
        if (word_kind(part) == kind)
            return true;
    }
    return false;
}
