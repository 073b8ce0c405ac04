#include "metrics/loose.h"

#include "metrics/phrase.h"

#include <math.h>
#include <string.h>

bool loose_read(const char *end, Numeral *numeral)
{
    if (*end != ' ')
        return false;
    const char *at = end;
    if (strncmp(at, " is", 3) == 0 && (at[3] == ' ' || at[3] == ':'))
        at += 4;
    if (!numeral_read_value(at, numeral))
        return false;
    /* A whole number may count what follows (`loss 3 times`), or end a name (`loss 2: 0.5`). */
    char next = numeral->end[strspn(numeral->end, " \t")];
    bool is_measure = memchr(at, '.', numeral->end - at) || numeral->end[-1] == '%' ||
                      numeral->value != floor(numeral->value);
    return next != ':' && next != '=' && (is_measure || strchr(",;|", next));
}

const char *loose_find(const char *line, const char *from, const char *name)
{
    size_t size = strlen(name);
    const char *at = from - MIN(size, (size_t)(from - line));
    for (; *at && (at = strstr(at, name)); at++) {
        Numeral numeral;
        if ((at == line || !is_word_byte(at[-1])) && loose_read(at + size, &numeral))
            return at + size;
    }
    return NULL;
}
