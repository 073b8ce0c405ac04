/* The roll of every process on the machine.
 *
 * Calling it reads all of /proc, the one way that every kernel offers. So that hundreds of keepers
 * that stop their trials at once do not each do that, they share a book: one calls the roll and
 * writes it there, for all that had asked before it began. */
#pragma once

#include "keeper/process.h"

typedef struct {
    const Process *processes; /* in order of their parents' ids */
    guint count;

    GArray *own; /* or NULL, if they lie in the book */
    guint turn;
} Roll;

/* Returns a descriptor for roll_join_book, or -1. */
int roll_new_book(void);
/* Closes `fd`. If that was no book, this process goes on calling the roll for itself. */
void roll_join_book(int fd);

/* A roll that was begun no earlier than this call. */
Roll roll_call(void);
/* One in the book may be overwritten as it is read. Then this is false, and all that was read of it
 * is void. */
bool roll_finish(Roll *roll);
