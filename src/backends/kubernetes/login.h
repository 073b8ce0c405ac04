/* Keeps an HTTP client's identity that of a kubeconfig's user. */
#pragma once

#include "backends/kubernetes/kubeconfig.h"
#include "net/http.h"

typedef struct Login Login;

/* `trouble` is NULL on success. It comes from the loop. */
typedef void LoginDone(void *data, const char *trouble);

Login *login_new(struct event_base *loop, HttpClient *client, const Kubeconfig *config,
                 LoginDone *done, void *data);
void login_free(Login *login);

bool login_is_fresh(const Login *login);
/* Reads the kubeconfig again, since the user may have logged in anew, and runs its plug-in if it
 * has one. Harmless while that is under way. */
void login_renew(Login *login);
