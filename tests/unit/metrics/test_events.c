#include "metrics/board.h"

#include <string.h>

/* As PyTorch's writer made them: `loss` is 0.5 at step 3, as a plain float and as a tensor. */
static const char PLAIN[] =
    "1a00000000000000129bd82d09000000000000f03f10032a0d0a0b0a046c6f7373150000003f7fb84377";
static const char TENSOR[] = "2c00000000000000f4aecc4509000000000000f03f10032a1f0a1d0a046c6f737342"
                             "0808012a040000003f4a0b0a090a077363616c61727301286223";

static GByteArray *add_hex(GByteArray *bytes, const char *hex)
{
    for (; *hex; hex += 2) {
        guint8 byte = g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]);
        g_byte_array_append(bytes, &byte, 1);
    }
    return bytes;
}

static void add_checked(GByteArray *file, const void *bytes, size_t size)
{
    guint32 checksum = GUINT32_TO_LE(events_checksum(bytes, size));
    g_byte_array_append(g_byte_array_append(file, bytes, size), (guint8 *)&checksum, 4);
}

static void add_record(GByteArray *file, const guint8 *event, size_t size)
{
    add_checked(file, &(guint64){GUINT64_TO_LE(size)}, 8);
    add_checked(file, event, size);
}

static void add_event(GByteArray *file, const char *hex)
{
    g_autoptr(GByteArray) event = add_hex(g_byte_array_new(), hex);
    add_record(file, event->data, event->len);
}

static void note_cb(void *seen, const char *tag, double step, double value)
{
    g_assert_true(g_utf8_validate(tag, -1, NULL));
    g_string_append_printf(seen, "%s@%g=%.12g ", tag, step, value);
}

static char *decode(const GByteArray *file, guint piece)
{
    GString *seen = g_string_new(NULL);
    Events events = {.take = note_cb, .data = seen};
    for (guint at = 0; at < file->len; at += piece) {
        events_feed(&events, file->data + at, MIN(piece, file->len - at));
        g_assert_true(!events.record || events.record->len < EVENT_BYTES_MAX + 16);
    }
    g_string_append_printf(seen, "%u damaged%s", events.n_damaged, events.is_lost ? ", lost" : "");
    events_clear(&events);
    return g_string_free(seen, FALSE);
}

static void assert_decodes(const GByteArray *file, const char *expected)
{
    for (guint piece = 1; piece < 2 * file->len; piece *= 3) {
        g_autofree char *seen = decode(file, piece);
        g_assert_cmpstr(seen, ==, expected);
    }
}

static void test_forms(void)
{
    g_autoptr(GByteArray) file = add_hex(add_hex(g_byte_array_new(), PLAIN), TENSOR);
    add_event(file, "2a0f0a0d0a0161420808012204cdcccc3d");         /* raw bytes, and no step */
    add_event(file, "2a130a110a0162420c08023208000000000000f83f"); /* a double */
    add_event(file, "2a130a110a0163420c08012a080000003f0000003f"); /* two floats */
    assert_decodes(file, "loss@3=0.5 loss@3=0.5 a@0=0.1 b@0=1.5 0 damaged");
}

static void test_large_partial_and_damaged_records(void)
{
    g_autoptr(GByteArray) file = g_byte_array_new();
    g_autofree guint8 *image = g_malloc0(EVENT_BYTES_MAX + 100);
    add_record(file, image, EVENT_BYTES_MAX + 100);
    guint first = file->len;
    add_hex(add_hex(add_hex(file, PLAIN), PLAIN), PLAIN)->len--;
    assert_decodes(file, "loss@3=0.5 loss@3=0.5 0 damaged");
    file->data[first + EVENT_HEADER_BYTES] ^= 1;
    assert_decodes(file, "loss@3=0.5 1 damaged");
    file->data[first] ^= 1;
    assert_decodes(file, "0 damaged, lost");
}

/* The checksums are right, so the damage reaches the decoder. */
static void test_fuzz(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GByteArray) model = add_hex(g_byte_array_new(), round % 2 ? PLAIN : TENSOR);
        g_autoptr(GByteArray) file = g_byte_array_new();
        guint8 *event = model->data + EVENT_HEADER_BYTES;
        int size = (int)model->len - EVENT_HEADER_BYTES - 4;
        for (int n = g_rand_int_range(rand, 1, 5); n > 0; n--)
            event[g_rand_int_range(rand, 0, size)] = g_rand_int(rand);
        add_record(file, event, round % 5 ? size : g_rand_int_range(rand, 0, size));
        add_hex(file, PLAIN);
        g_autofree char *whole = decode(file, file->len);
        g_autofree char *cut = decode(file, g_rand_int_range(rand, 1, 20));
        g_assert_cmpstr(whole, ==, cut);
        g_assert_true(g_str_has_suffix(whole, "loss@3=0.5 0 damaged"));
    }
}

/* As Lightning logs: the step counts batches, and the epoch comes after the value. */
static void assert_last_step(const char *counter, double expected)
{
    g_autoptr(MetricReader) reader = metric_reader_new(&(MetricWanted){.name = "loss"}, 1, counter);
    Board *board = board_new(reader);
    BoardFile *file = board_add_file(board, "version_0");
    const Events *events = board_file_events(file);
    for (int epoch = 0; epoch < 3; epoch++) {
        events->take(events->data, "loss", 100 * epoch + 99, 0.5);
        events->take(events->data, "epoch", 100 * epoch + 99, epoch);
    }
    board_file_release(file);
    MetricSeries series = metric_reader_series(reader, 0);
    g_assert_cmpuint(series.length, ==, 3);
    g_assert_cmpfloat(series.curve[2].step, ==, expected);
    board_free(board);
}

static void test_steps(void)
{
    assert_last_step(NULL, 2);
    assert_last_step("step", 299);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/events/forms", test_forms);
    g_test_add_func("/events/large-partial-and-damaged", test_large_partial_and_damaged_records);
    g_test_add_func("/events/fuzz", test_fuzz);
    g_test_add_func("/events/steps", test_steps);
    return g_test_run();
}
