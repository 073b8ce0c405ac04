/* The SQLite files of an experiment. Private to store/.
 *
 * The tuner writes live.db, with a write-ahead log. That log's index is shared memory, so only
 * readers on the tuner's own host may join in. For all others the tuner publishes results.db, which
 * is replaced whole and never changed. When a run ends, results.db alone is left. */
#pragma once

#include "store/claim.h"
#include "store/home.h"

#include <sqlite3.h>

#define LIVE_NAME "live.db"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close_v2)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* For the holder of the claim. Makes live.db if need be: from results.db, or else empty. */
sqlite3 *database_open_live(const char *folder, bool has_moved, GError **error);
bool database_publish(sqlite3 *live, const char *folder, GError **error);
/* Once it is published and closed. */
void database_remove_live(const char *folder);

/* The freshest view that is safe from here, within one read transaction. */
sqlite3 *database_open_to_read(const char *folder, const Driver *driver, GError **error);

/* What `db` sees, as a file that needs no log. */
GBytes *database_image(sqlite3 *db, GError **error);

bool database_run(sqlite3 *db, const char *sql, GError **error);
sqlite3_stmt *database_prepare(sqlite3 *db, const char *sql, GError **error);
/* After stepping through all the rows, tells whether that was the true end. */
bool database_finish(sqlite3_stmt *query, GError **error);
/* Arrays of doubles are blobs, little-endian. Reading is false when the size is not `count`. */
void database_bind_doubles(sqlite3_stmt *statement, int index, const double *values, guint count);
bool database_column_doubles(sqlite3_stmt *row, int column, double *values, guint count);
/* Sets `error` from the last call on `db`, and returns false. */
bool database_fail(sqlite3 *db, GError **error);
