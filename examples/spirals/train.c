/* Learns to tell two spirals apart, with one hidden layer and stochastic gradient descent. The data
 * is made once, and then the process runs one trial for each line that besom sends. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N_TRAIN = 2000, N_VAL = 500, HIDDEN_MAX = 128 };
enum { FROM_X, FROM_Y, BIAS, TO_OUTPUT, N_WEIGHTS }; /* of one hidden unit */

typedef struct {
    double x, y, label;
} Sample;

typedef struct {
    int hidden;
    double weights[HIDDEN_MAX][N_WEIGHTS], velocity[HIDDEN_MAX][N_WEIGHTS];
    double activity[HIDDEN_MAX];
} Network;

static double noise(void)
{
    return 2 * drand48() - 1;
}

static void make_spirals(Sample *samples, int count)
{
    for (int i = 0; i < count; i++) {
        double radius = 0.1 + 0.9 * drand48(), angle = 2.5 * M_PI * radius + M_PI * (i % 2);
        samples[i].x = radius * cos(angle) + 0.1 * noise();
        samples[i].y = radius * sin(angle) + 0.1 * noise();
        samples[i].label = i % 2;
    }
}

/* The logit of label 1. */
static double predict(Network *net, const Sample *sample)
{
    double logit = 0;
    for (int i = 0; i < net->hidden; i++) {
        const double *w = net->weights[i];
        net->activity[i] = tanh(w[FROM_X] * sample->x + w[FROM_Y] * sample->y + w[BIAS]);
        logit += w[TO_OUTPUT] * net->activity[i];
    }
    return logit;
}

static void learn(Network *net, const Sample *sample, double lr, double momentum)
{
    double error = 1 / (1 + exp(-predict(net, sample))) - sample->label;
    for (int i = 0; i < net->hidden; i++) {
        double activity = net->activity[i];
        double inner = error * net->weights[i][TO_OUTPUT] * (1 - activity * activity);
        double gradient[] = {inner * sample->x, inner * sample->y, inner, error * activity};
        for (int j = 0; j < N_WEIGHTS; j++) {
            net->velocity[i][j] = momentum * net->velocity[i][j] - lr * gradient[j];
            net->weights[i][j] += net->velocity[i][j];
        }
    }
}

static double log_loss(Network *net, const Sample *samples, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++) {
        double logit = predict(net, &samples[i]);
        sum += fmax(logit, 0) - logit * samples[i].label + log1p(exp(-fabs(logit)));
    }
    return sum / count;
}

/* Enough of JSON for a line whose keys are all different and whose values here are numbers. */
static double number_in(const char *line, const char *name)
{
    char key[64];
    snprintf(key, sizeof key, "\"%s\":", name);
    const char *found = strstr(line, key);
    if (!found)
        errx(1, "the trial has no %s", name);
    return strtod(found + strlen(key), NULL);
}

static void run_trial(const char *line, const Sample *train, const Sample *val)
{
    double lr = number_in(line, "lr"), momentum = number_in(line, "momentum");
    double scale = number_in(line, "scale");
    int epochs = (int)number_in(line, "epochs");
    Network net = {.hidden = (int)number_in(line, "hidden")};
    if (net.hidden > HIDDEN_MAX)
        errx(1, "hidden can be at most %d", HIDDEN_MAX);

    srand48((long)number_in(line, "seed"));
    for (int i = 0; i < net.hidden; i++)
        for (int j = 0; j < N_WEIGHTS; j++)
            net.weights[i][j] = noise() * (j == TO_OUTPUT ? 1 / sqrt(net.hidden) : scale);
    for (int epoch = 1; epoch <= epochs; epoch++) {
        for (int i = 0; i < N_TRAIN; i++)
            learn(&net, &train[lrand48() % N_TRAIN], lr, momentum);
        printf("epoch=%d val_loss=%.6f\n", epoch, log_loss(&net, val, N_VAL));
        fflush(stdout); /* or besom would see nothing until the buffer is full */
    }
}

int main(void)
{
    const char *fd = getenv("BESOM_TRIALS_FD");
    FILE *trials = fd ? fdopen((int)strtol(fd, NULL, 10), "r") : NULL;
    if (!trials)
        errx(2, "this is a worker; start it with: besom run spirals.yaml");

    static Sample train[N_TRAIN], val[N_VAL];
    srand48(1);
    make_spirals(train, N_TRAIN);
    make_spirals(val, N_VAL);

    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, trials) > 0 && strchr(line, '{');)
        run_trial(line, train, val);
    free(line);
    return 0;
}
