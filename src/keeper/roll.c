/* The book has no lock, so a keeper that is killed or stopped as it calls the roll holds up the
 * others for a second; then each calls its own, unless it comes back.
 *
 * The turn goes up by one as a roll is begun and again as it is done, so is odd while one is being
 * called. Rolls go on two pages by turns, so that the last can be read while the next is written.
 */
#include "keeper/roll.h"

#include "base/descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_PROCESSES_MAX = 1 << 16 };
static const struct timespec CHECK_INTERVAL = {.tv_sec = 1};

typedef struct {
    guint count; /* 0 if the roll failed or did not fit */
    Process processes[PAGE_PROCESSES_MAX];
} Page;

typedef struct {
    atomic_uint turn;
    atomic_uint stalled_turn; /* that is no longer waited for */
    Process caller;           /* of the roll that is under way */
    Page pages[2];
} Book;

static Book *book;

int roll_new_book(void)
{
    int fd = memfd_create("roll", MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, sizeof(Book)) != 0)
        descriptors_close(&fd);
    return fd;
}

void roll_join_book(int fd)
{
    void *mapped = mmap(NULL, sizeof(Book), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    book = mapped == MAP_FAILED ? NULL : mapped;
    close(fd);
}

static int compare_parents_cb(const void *a, const void *b)
{
    return ((const Process *)a)->parent - ((const Process *)b)->parent;
}

static Roll call_alone(void)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Process));
    DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        Process process;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && process_look_up(pid, &process))
            g_array_append_val(all, process);
    }
    if (proc)
        closedir(proc);
    g_array_sort(all, compare_parents_cb);
    return (Roll){(const Process *)all->data, all->len, .own = all};
}

static Page *page_done_at(guint turn)
{
    return &book->pages[turn / 2 % 2];
}

static Roll call_for_all(const Process *self, guint done_turn)
{
    atomic_thread_fence(memory_order_release); /* pairs with that of roll_finish */
    book->caller = *self;
    Roll roll = call_alone();
    Page *page = page_done_at(done_turn);
    page->count = roll.count <= PAGE_PROCESSES_MAX ? roll.count : 0;
    if (page->count > 0)
        memcpy(page->processes, roll.processes, page->count * sizeof(Process));
    book->caller = (Process){0};
    book->turn = done_turn;
    syscall(SYS_futex, &book->turn, FUTEX_WAKE, G_MAXINT);
    return roll;
}

static Roll read_book(guint done_turn)
{
    const Page *page = page_done_at(done_turn);
    Roll roll = {page->processes, page->count, .turn = done_turn};
    return roll.count > 0 ? roll : call_alone();
}

/* Not by a time limit: were all to call their own on a machine that is merely slow, it would choke.
 */
static void await_caller(guint turn)
{
    if (syscall(SYS_futex, &book->turn, FUTEX_WAIT, turn, &CHECK_INTERVAL) == 0 ||
        errno != ETIMEDOUT)
        return;
    Process caller = book->caller, now;
    if (!process_look_up(caller.pid, &now) || now.born != caller.born || !strchr("RD", now.state))
        book->stalled_turn = turn;
}

Roll roll_call(void)
{
    Process self;
    if (!book || !process_look_up(getpid(), &self))
        return call_alone();
    /* One that is under way may have passed a process that is new. */
    guint fresh_turn = (book->turn + 3) & ~1U;
    for (;;) {
        guint turn = book->turn;
        if ((int)(turn - fresh_turn) >= 0)
            return read_book(turn & ~1U);
        if (turn % 2 == 0) {
            if (atomic_compare_exchange_strong(&book->turn, &turn, turn + 1))
                return call_for_all(&self, turn + 2);
        } else if (turn == book->stalled_turn) {
            return call_alone();
        } else {
            await_caller(turn);
        }
    }
}

bool roll_finish(Roll *roll)
{
    if (roll->own) {
        g_array_unref(roll->own);
        return true;
    }
    /* Its page is next used by the roll after the next. */
    atomic_thread_fence(memory_order_acquire);
    return book->turn - roll->turn < 3;
}
