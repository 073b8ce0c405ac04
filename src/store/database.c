#include "store/database.h"

#include "base/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FORMAT_VERSION 1
#define APPLICATION_ID 0x6265736d /* "besm" */
#define PRAGMA_SQL(name, value) "PRAGMA " name " = " G_STRINGIFY(value) ";"
#define FORMAT_SQL                                                                                 \
    PRAGMA_SQL("application_id", APPLICATION_ID) PRAGMA_SQL("user_version", FORMAT_VERSION)

enum { BUSY_TIMEOUT_MS = 10000 };

/* docs/store.md describes each column. trials_by_state answers `status` and `best` by itself, and
 * grows only at the ends of its few runs, so a commit touches few pages however long the run is. */
static const char schema[] =
    "BEGIN;" FORMAT_SQL
    "CREATE TABLE experiment (id INTEGER PRIMARY KEY CHECK (id = 1), spec TEXT NOT NULL,"
    "  directory TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,"
    "  elapsed REAL NOT NULL, state TEXT NOT NULL, note TEXT, gpus TEXT, uid TEXT NOT NULL);"
    "CREATE TABLE trials (id INTEGER PRIMARY KEY, state TEXT NOT NULL, value REAL,"
    "  reports INTEGER NOT NULL, attempts INTEGER NOT NULL, failures INTEGER NOT NULL,"
    "  started REAL, ended REAL, error TEXT, point BLOB, metrics TEXT, params TEXT NOT NULL,"
    "  peak_memory INTEGER NOT NULL, peak_gpu_memory INTEGER NOT NULL,"
    "  other_values BLOB, pause_at INTEGER NOT NULL, source INTEGER NOT NULL, stages BLOB,"
    "  earlier_reports INTEGER NOT NULL, best REAL, gpus TEXT, host TEXT, earlier_attempts TEXT,"
    "  queued INTEGER NOT NULL, revision INTEGER NOT NULL);"
    "CREATE TABLE lessons (kind INTEGER NOT NULL, scores BLOB, point BLOB);"
    "CREATE INDEX trials_by_state ON trials (state, id, value);"
    "CREATE INDEX trials_by_revision ON trials (revision);"
    "CREATE TABLE curves (trial INTEGER, objective INTEGER, position INTEGER, step REAL,"
    "  value REAL, PRIMARY KEY (trial, objective, position)) WITHOUT ROWID;"
    "COMMIT";

/* When SQLite cannot make a file it tries to read it, and tells only of that second failure. */
static int first_cause(sqlite3 *db, const char *folder)
{
    struct statvfs disk;
    int cause = sqlite3_system_errno(db);
    bool lacks_inodes =
        cause == ENOENT && statvfs(folder, &disk) == 0 && disk.f_files > 0 && disk.f_favail == 0;
    return lacks_inodes ? ENOSPC : cause;
}

bool database_fail(sqlite3 *db, GError **error)
{
    const char *name = sqlite3_db_filename(db, "main"), *path = name ? name : "the store";
    g_autofree char *folder = g_path_get_dirname(path);
    int code = sqlite3_errcode(db), cause = first_cause(db, folder);
    bool has_private_index = name && sqlite3_uri_parameter(name, "vfs");
    if (code == SQLITE_CORRUPT && has_private_index)
        return fail(error, ERROR_FAILED,
                    "%s was resumed while it was read, or else is damaged (%s); try again", path,
                    sqlite3_errmsg(db));
    /* Our statements are fixed, so one that is in error or finds no row has met other tables. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
        code == SQLITE_DONE)
        return fail(error, ERROR_FAILED,
                    "%s is damaged (%s); put back a copy of it, or delete the experiment's folder",
                    path, sqlite3_errmsg(db));
    bool has_cause = cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN);
    return fail(error, ERROR_FAILED, "%s: %s", path,
                has_cause ? g_strerror(cause) : sqlite3_errmsg(db));
}

bool database_run(sqlite3 *db, const char *sql, GError **error)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || database_fail(db, error);
}

sqlite3_stmt *database_prepare(sqlite3 *db, const char *sql, GError **error)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
        database_fail(db, error);
    return statement;
}

bool database_finish(sqlite3_stmt *query, GError **error)
{
    return sqlite3_reset(query) == SQLITE_OK || database_fail(sqlite3_db_handle(query), error);
}

static void copy_little_endian(void *to, const void *from, guint count)
{
    for (size_t at = 0; at < count * sizeof(double); at += sizeof(double)) {
        guint64 bits;
        memcpy(&bits, (const char *)from + at, sizeof bits);
        bits = GUINT64_TO_LE(bits);
        memcpy((char *)to + at, &bits, sizeof bits);
    }
}

void database_bind_doubles(sqlite3_stmt *statement, int index, const double *values, guint count)
{
    double *blob = g_new(double, count);
    copy_little_endian(blob, values, count);
    sqlite3_bind_blob64(statement, index, blob, count * sizeof *blob, g_free);
}

bool database_column_doubles(sqlite3_stmt *row, int column, double *values, guint count)
{
    const void *blob = sqlite3_column_blob(row, column);
    bool is_whole = sqlite3_column_bytes(row, column) == (int)(count * sizeof *values);
    copy_little_endian(values, blob, is_whole ? count : 0);
    return is_whole;
}

static bool exists(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0;
}

static void discard(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    unlink(path);
}

static sqlite3 *open_file(const char *folder, const char *name, const char *query, GError **error)
{
    g_autofree char *escaped = g_uri_escape_string(folder, "/", FALSE);
    g_autofree char *uri = g_strdup_printf("file://%s/%s?%s", escaped, name, query);
    g_autoptr(sqlite3) db = NULL;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(uri, &db, flags, NULL) != SQLITE_OK) {
        error_set(error, ERROR_FAILED, "cannot open %s/%s: %s", folder, name,
                  g_strerror(first_cause(db, folder)));
        return NULL;
    }
    sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
    /* Closing must not touch the log: by then its name may belong to a later tuner's. */
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return g_steal_pointer(&db);
}

static bool check_format(sqlite3 *db, GError **error)
{
    g_autoptr(sqlite3_stmt) query = database_prepare(
        db, "SELECT * FROM pragma_application_id, pragma_user_version, sqlite_schema", error);
    if (!query)
        return false;
    int result = sqlite3_step(query);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        return database_fail(db, error);
    const char *path = sqlite3_db_filename(db, "main");
    if (result == SQLITE_DONE || sqlite3_column_int(query, 0) != APPLICATION_ID)
        return fail(error, ERROR_FAILED, "%s is not a store of besom's", path);
    int version = sqlite3_column_int(query, 1);
    return version == FORMAT_VERSION ||
           fail(error, ERROR_FAILED, "%s has format %d, and this besom reads %d; upgrade besom",
                path, version, FORMAT_VERSION);
}

static bool sync_path(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_synced = fd >= 0 && fsync(fd) == 0;
    descriptors_close(&fd);
    return is_synced;
}

/* The copy appears whole or not at all. */
static bool copy_to(sqlite3 *db, const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *draft = g_build_filename(folder, "draft.db", NULL);
    discard(folder, "draft.db");
    discard(folder, "draft.db-journal");
    char *sql = sqlite3_mprintf("VACUUM INTO %Q", draft);
    bool is_copied =
        database_run(db, sql, error) && ((sync_path(draft) && rename(draft, path) == 0) ||
                                         fail_errno(error, "cannot write %s", path));
    sqlite3_free(sql);
    if (is_copied)
        sync_path(folder);
    else
        unlink(draft);
    return is_copied;
}

static sqlite3 *open_results(const char *folder, GError **error)
{
    return open_file(folder, RESULTS_NAME, "mode=ro&immutable=1", error);
}

sqlite3 *database_open_live(const char *folder, bool has_moved, GError **error)
{
    bool is_new = !exists(folder, LIVE_NAME);
    if (is_new)
        database_remove_live(folder);
    else if (has_moved)
        discard(folder, LIVE_NAME "-shm");
    if (is_new && exists(folder, RESULTS_NAME)) {
        g_autoptr(sqlite3) results = open_results(folder, error);
        if (!results || !copy_to(results, folder, LIVE_NAME, error))
            return NULL;
        is_new = false;
    }
    /* An empty store has nothing to lose, so the first trial need not wait for the disk. */
    g_autoptr(sqlite3) db = open_file(folder, LIVE_NAME, "mode=rwc", error);
    bool is_ready = db && (!is_new || database_run(db, "PRAGMA synchronous = OFF", error)) &&
                    database_run(db, "PRAGMA journal_mode = WAL", error) &&
                    (is_new ? database_run(db, schema, error) : check_format(db, error));
    return is_ready ? g_steal_pointer(&db) : NULL;
}

bool database_publish(sqlite3 *live, const char *folder, GError **error)
{
    return copy_to(live, folder, RESULTS_NAME, error);
}

GBytes *database_image(sqlite3 *db, GError **error)
{
    enum { WRITE_VERSION_AT = 18, READ_VERSION_AT, VERSION_WITHOUT_LOG = 1 };
    sqlite3_int64 size = 0;
    unsigned char *image = sqlite3_serialize(db, "main", &size, 0);
    if (!image) {
        database_fail(db, error);
        return NULL;
    }
    image[WRITE_VERSION_AT] = image[READ_VERSION_AT] = VERSION_WITHOUT_LOG;
    return g_bytes_new_with_free_func(image, size, sqlite3_free, image);
}

void database_remove_live(const char *folder)
{
    discard(folder, LIVE_NAME);
    discard(folder, LIVE_NAME "-wal");
    discard(folder, LIVE_NAME "-shm");
}

static sqlite3 *begin_reading(sqlite3 *opened, const char *sql, GError **error)
{
    g_autoptr(sqlite3) db = opened;
    bool is_ready = db && database_run(db, sql, error) && check_format(db, error);
    return is_ready ? g_steal_pointer(&db) : NULL;
}

/* The shared index keeps a view whole while a tuner writes, also one that starts later. Failing
 * that, what a dead tuner left is read with an index in private memory: that needs no lock, no free
 * space and no right to write, and is sound from any host. */
static sqlite3 *read_live(const char *folder, const Driver *driver, GError **error)
{
    if (driver->is_alive || (driver->is_here && exists(folder, LIVE_NAME "-shm"))) {
        GError **trouble = driver->is_alive ? error : NULL;
        sqlite3 *shared =
            begin_reading(open_file(folder, LIVE_NAME, "mode=ro", trouble), "BEGIN", trouble);
        if (shared || driver->is_alive)
            return shared;
    }
    if (!exists(folder, LIVE_NAME "-wal"))
        return begin_reading(open_file(folder, LIVE_NAME, "mode=ro&immutable=1", error), "", error);
    return begin_reading(open_file(folder, LIVE_NAME, "mode=ro&vfs=unix-none", error),
                         "PRAGMA locking_mode = EXCLUSIVE; BEGIN", error);
}

sqlite3 *database_open_to_read(const char *folder, const Driver *driver, GError **error)
{
    if ((driver->is_here || !driver->is_alive) && exists(folder, LIVE_NAME)) {
        g_autoptr(sqlite3) live = read_live(folder, driver, error);
        if (exists(folder, LIVE_NAME))
            return g_steal_pointer(&live);
        g_clear_error(error); /* the run ended meanwhile */
    }
    return begin_reading(open_results(folder, error), "BEGIN", error);
}
