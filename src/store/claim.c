#include "store/claim.h"

#include "base/clock.h"
#include "store/away.h"
#include "trial/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TUNER_BYTE, KEEPERS_BYTE };
enum { SILENCE_MAX_S = 15 * CLAIM_BEAT_S, RETRY_US = 10000, LISTEN_AGAIN_US = 100000 };
/* A tuner that was just killed takes a moment to die. */
static const double DYING_S = 1;
static const double LISTENING_S = 1.5 * CLAIM_BEAT_S;

/* The content of the file. Overwritten in place, so that a full disk is no hindrance. */
typedef struct {
    char host[65];
    char place[96];
    char token[17];
    char pid[15]; /* empty once the claim is given up */
    char beat[24];
    char folder[1024]; /* its own path, which a copy of the file goes on naming */
    /* The last beat that counted as the run's time. Other beats, such as those of `clean` or of a
     * `resume` that never gets going, leave it as it is. */
    char ran_until[24];
} Signature;

struct Claim {
    int tuner_fd, presence_fd;
    Signature signature, earlier;
    bool is_signed, has_moved, has_earlier, is_borrowed;
};

static char *lock_path(const char *folder)
{
    return g_build_filename(folder, "lock", NULL);
}

static int open_lock(const char *folder, int flags)
{
    g_autofree char *path = lock_path(folder);
    return open(path, flags | O_CLOEXEC, 0666);
}

static Signature own_signature(int fd)
{
    Signature own = {0};
    struct stat file = {0};
    g_autofree char *boot = NULL;
    fstat(fd, &file);
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL);
    g_strlcpy(own.host, g_get_host_name(), sizeof own.host);
    g_snprintf(own.place, sizeof own.place, "%.36s/%jx", boot ? boot : "", (uintmax_t)file.st_dev);
    g_snprintf(own.pid, sizeof own.pid, "%d", getpid());
    return own;
}

static bool is_recent(double beat)
{
    return fabs(clock_unix_s() - beat) < SILENCE_MAX_S;
}

static Driver read_driver(int fd)
{
    Signature own = own_signature(fd), theirs = {0};
    if (pread(fd, &theirs, sizeof theirs - 1, 0) < 0)
        return (Driver){0};
    Driver driver = {
        .pid = (int)g_ascii_strtoll(theirs.pid, NULL, 10),
        .last_beat = g_ascii_strtod(theirs.beat, NULL),
    };
    memcpy(driver.host, theirs.host, sizeof driver.host - 1);
    memcpy(driver.token, theirs.token, sizeof driver.token - 1);
    bool is_same_host = strcmp(driver.host, own.host) == 0;
    driver.is_here = is_same_host && memcmp(theirs.place, own.place, sizeof own.place) == 0;

    struct flock lock = {.l_type = F_WRLCK, .l_start = TUNER_BYTE, .l_len = 1};
    bool is_locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    driver.is_alive = is_locked || (driver.pid && !driver.is_here && is_recent(driver.last_beat));
    driver.ran_until = g_ascii_strtod(theirs.ran_until, NULL);
    if (is_locked && driver.is_here && driver.ran_until == driver.last_beat)
        driver.ran_until = clock_unix_s();
    return driver;
}

/* The file is opened anew each time, which is what empties a mount's cache. */
static Driver glance(const char *folder)
{
    int fd = open_lock(folder, O_RDONLY);
    Driver driver = fd < 0 ? (Driver){0} : read_driver(fd);
    if (fd >= 0)
        close(fd);
    return driver;
}

/* Another host's clock may be far from this one's, so the age of its beat proves nothing. */
static bool may_still_beat(const Driver *driver)
{
    return !driver->is_alive && driver->pid && !g_str_equal(driver->host, g_get_host_name());
}

static bool beats_again(const char *folder, const Driver *last)
{
    for (double until_s = clock_steady_s() + LISTENING_S; clock_steady_s() < until_s;) {
        g_usleep(LISTEN_AGAIN_US);
        Driver now = glance(folder);
        if (now.last_beat != last->last_beat)
            return now.pid;
    }
    return false;
}

/* Listening takes seconds, so a reader does it only on a sign that the clocks differ: a beat from
 * the future, or an old one that the file system has only just got. */
static bool has_other_clock(const char *folder, const Driver *driver)
{
    g_autofree char *path = lock_path(folder);
    struct stat file;
    return driver->last_beat > clock_unix_s() ||
           (stat(path, &file) == 0 && is_recent((double)file.st_mtime));
}

typedef struct {
    double beat;
    double changed_s; /* by the steady clock */
} Hearing;

/* Only the first call for a driver waits, since a server asks many times a second. */
static bool is_heard(const char *folder, const Driver *driver)
{
    static GMutex mutex;
    static GHashTable *by_token;
    g_mutex_lock(&mutex);
    if (!by_token)
        by_token = g_hash_table_new(g_str_hash, g_str_equal);
    Hearing *last = g_hash_table_lookup(by_token, driver->token);
    if (!last) {
        last = g_new(Hearing, 1);
        *last = (Hearing){beats_again(folder, driver) ? NAN : driver->last_beat, -INFINITY};
        g_hash_table_insert(by_token, g_strdup(driver->token), last);
    }
    if (last->beat != driver->last_beat)
        *last = (Hearing){driver->last_beat, clock_steady_s()};
    bool is_beating = clock_steady_s() - last->changed_s < SILENCE_MAX_S;
    g_mutex_unlock(&mutex);
    return is_beating;
}

Driver claim_driver(const char *folder)
{
    Driver driver = glance(folder);
    if (may_still_beat(&driver) && has_other_clock(folder, &driver))
        driver.is_alive = is_heard(folder, &driver);
    g_autoptr(Away) away = driver.is_alive ? NULL : away_read(folder);
    if (away && away->stage != AWAY_RECALLED) {
        driver = (Driver){.is_alive = away->stage == AWAY_ALIVE, .is_away = true};
        driver.ran_until = driver.is_alive ? clock_unix_s() : away->heard_unix_s;
        g_strlcpy(driver.host, away->name, sizeof driver.host);
    }
    return driver;
}

bool claim_check_original(const char *folder, GError **error)
{
    Signature last = {0};
    int fd = open_lock(folder, O_RDONLY);
    bool is_read = fd >= 0 && pread(fd, &last, sizeof last - 1, 0) > 0;
    if (fd >= 0)
        close(fd);
    /* With a live driver of its own, it is the original, by whatever path. */
    if (!is_read || !*last.folder || claim_driver(folder).is_alive ||
        folder_created_unix_s(last.folder) != folder_created_unix_s(folder))
        return true;
    Driver driver = claim_driver(last.folder);
    return !driver.is_alive || driver.is_away ||
           fail(error, ERROR_MISTAKE,
                "%s is a copy of %s, which is running, and would take that one's jobs for its own; "
                "wait for its end, or end it with `besom stop`",
                folder, last.folder);
}

/* False with errno set; to EAGAIN when someone else has it. */
static bool lock_byte(int fd, int byte, short type, double timeout_s)
{
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
    for (double until_s = clock_steady_s() + timeout_s; fcntl(fd, F_OFD_SETLK, &lock) != 0;) {
        if (errno != EAGAIN || clock_steady_s() >= until_s)
            return false;
        g_usleep(RETRY_US);
    }
    return true;
}

/* Setting the file's times makes a network file system send the bytes along at once. */
static bool sign(const Claim *claim, bool is_running)
{
    Signature signature = claim->signature;
    g_snprintf(signature.beat, sizeof signature.beat, "%.3f", clock_unix_s());
    g_strlcpy(signature.ran_until, signature.beat, sizeof signature.ran_until);
    size_t size = is_running ? sizeof signature : offsetof(Signature, ran_until);
    return pwrite(claim->tuner_fd, &signature, size, 0) == (ssize_t)size &&
           futimens(claim->tuner_fd, NULL) == 0;
}

static bool take(Claim *claim, const char *folder, GError **error)
{
    if (claim->tuner_fd < 0 || claim->presence_fd < 0)
        return fail_errno(error, "cannot open %s/lock", folder);
    bool is_locked = lock_byte(claim->tuner_fd, TUNER_BYTE, F_WRLCK, DYING_S);
    if (!is_locked && errno != EAGAIN)
        return fail_errno(error, "set BESOM_HOME to a file system with locks: cannot lock %s/lock",
                          folder);

    Driver last = read_driver(claim->tuner_fd);
    if (!is_locked || (may_still_beat(&last) && beats_again(folder, &last)))
        return fail(error, ERROR_MISTAKE,
                    "%s is being run by process %d on %s; watch it with `besom status`", folder,
                    last.pid, last.host);
    if (last.is_alive)
        return fail(error, ERROR_MISTAKE,
                    "%s was being run by process %d on %s moments ago; if that has ended, try "
                    "again in %.0f s",
                    folder, last.pid, last.host,
                    last.last_beat + SILENCE_MAX_S + 1 - clock_unix_s());

    g_autoptr(Away) away = away_read(folder);
    if (away && away->stage == AWAY_ALIVE)
        return fail(error, ERROR_MISTAKE, "%s is being run by %s; watch it with `besom status`",
                    folder, away->name);

    claim->has_earlier = pread(claim->tuner_fd, &claim->earlier, sizeof claim->earlier, 0) > 0;
    claim->has_moved = !last.is_here;
    claim->signature = own_signature(claim->tuner_fd);
    g_snprintf(claim->signature.token, sizeof claim->signature.token, "%08x%08x", g_random_int(),
               g_random_int());
    g_strlcpy(claim->signature.folder, folder, sizeof claim->signature.folder);
    claim->is_signed = sign(claim, false);
    return claim->is_signed || fail_errno(error, "cannot write %s/lock", folder);
}

Claim *claim_take(const char *folder, GError **error)
{
    g_autoptr(Claim) claim = g_new0(Claim, 1);
    claim->tuner_fd = open_lock(folder, O_RDWR | O_CREAT);
    claim->presence_fd = open_lock(folder, O_RDWR | O_CREAT);
    return take(claim, folder, error) ? g_steal_pointer(&claim) : NULL;
}

Claim *claim_borrow(const char *folder, GError **error)
{
    Claim *claim = claim_take(folder, error);
    if (claim)
        claim->is_borrowed = claim->has_earlier;
    return claim;
}

void claim_free(Claim *claim)
{
    if (!claim)
        return;
    bool is_given_back =
        claim->is_borrowed &&
        pwrite(claim->tuner_fd, &claim->earlier, sizeof claim->earlier, 0) == sizeof claim->earlier;
    if (claim->is_signed && !is_given_back) {
        claim->signature.pid[0] = '\0';
        sign(claim, false);
    }
    close(claim->presence_fd);
    close(claim->tuner_fd);
    g_free(claim);
}

bool claim_await_keepers(Claim *claim, double timeout_s)
{
    sign(claim, false);
    return lock_byte(claim->presence_fd, KEEPERS_BYTE, F_WRLCK, timeout_s);
}

int claim_presence_fd(const Claim *claim)
{
    return claim->presence_fd;
}

const char *claim_token(const Claim *claim)
{
    return claim->signature.token;
}

bool claim_has_moved(const Claim *claim)
{
    return claim->has_moved;
}

void claim_beat(const Claim *claim, bool is_running)
{
    sign(claim, is_running);
}
