/* Trials that do nothing but report.
 *
 *   worker serve N        is a reused worker, whose trials each report N times
 *   worker await-stop X   reports X at each epoch, and on SIGTERM adds to the file `delays` the
 *                         milliseconds since it last did */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* An epoch is far longer than the target, so that a late signal is not set against a later report.
 */
enum { EPOCHS = 4, EPOCH_NS = 100 * 1000 * 1000 };

static void serve(long reports)
{
    const char *fd = getenv("BESOM_TRIALS_FD");
    FILE *trials = fd ? fdopen((int)strtol(fd, NULL, 10), "r") : NULL;
    if (!trials)
        errx(2, "there are no trials to read");
    for (char line[4096]; fgets(line, sizeof line, trials) && strchr(line, '{'); fflush(stdout))
        for (long step = 1; step <= reports; step++)
            printf("step=%ld loss=%.6f\n", step, 1 / (double)step);
}

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void await_stop(const char *loss)
{
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    for (int epoch = 1; epoch <= EPOCHS; epoch++) {
        double reported_ms = now_ms();
        printf("epoch=%d loss=%s\n", epoch, loss);
        fflush(stdout);
        if (sigtimedwait(&term, NULL, &(struct timespec){.tv_nsec = EPOCH_NS}) != SIGTERM)
            continue;
        double delay_ms = now_ms() - reported_ms;
        FILE *delays = fopen("delays", "a");
        if (!delays)
            err(1, "cannot note the delay");
        fprintf(delays, "%.3f\n", delay_ms);
        fclose(delays);
        return;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: %s serve REPORTS | await-stop LOSS", argv[0]);
    if (strcmp(argv[1], "serve") == 0)
        serve(strtol(argv[2], NULL, 10));
    else
        await_stop(argv[2]);
    return 0;
}
