/* For `preload`: a slot's Python process that has made the imports, and forks each of its trials.
 *
 * Until it has forked, the template is the keeper's command, so an import is logged, timed and
 * stopped as any trial's start is. The fork is orphaned at once, which makes it the keeper's child
 * and then its command. python/besom_template.py is the other side, and has the messages. */
#pragma once

#include "backends/local/program.h"

typedef struct {
    Keeper *keeper;
    char *modules;  /* with commas between; NULL without `preload` */
    int fd;         /* for requests; -1 when there is no template */
    int channel_fd; /* on which this attempt is answered; or -1 */
    char *refusal;  /* why this attempt, and any other, cannot be forked; or NULL */
    double idle_since_s;
} Template;

/* As program_launch. */
bool template_launch(Template *template, Program *program, const Launch *launch, Pipes *pipes);
/* Call it when `channel_fd` is readable, and once more when the command is gone. */
void template_listen(Template *template, Output *output);
/* After each attempt. */
void template_rest(Template *template);

/* When, with no attempt running, the template is to give back its memory by template_end. */
double template_deadline_s(const Template *template);
/* Waits until it is gone. The next launch starts another. */
void template_end(Template *template);
