/* Whom HTTPS trusts when a service names no authority of its own. */
#pragma once

/* A file of PEM certificates: SSL_CERT_FILE's, else for a self-contained build the system's, else
 * the one that it carries. NULL leaves it to libcurl, which knows the system it was built for. */
const char *authorities_file(void);
