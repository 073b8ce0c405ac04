/* The page as one HTML document, whose policy lets nothing run but its own script. */
#pragma once

#include <glib.h>

#define DOCUMENT_REPORT_TAG "<script type=\"application/json\" id=\"report\">"

/* With `report_json`, the page shows that and fetches nothing; see page/. */
GBytes *document_make(const char *report_json);
