/* Reads the Pricing API's products. */
#include "base/fields.h"
#include "net/aws.h"

#include <math.h>

double aws_hourly_price(const json_t *product)
{
    double highest = 0;
    const char *key = NULL, *inner_key = NULL;
    json_t *terms = field(product, "terms.OnDemand"), *term = NULL, *dimension = NULL;
    json_object_foreach(terms, key, term)
    {
        json_object_foreach(field(term, "priceDimensions"), inner_key, dimension)
        {
            const char *dollars = field_text_or(dimension, "pricePerUnit.USD", "0");
            highest = fmax(highest, g_ascii_strtod(dollars, NULL));
        }
    }
    return highest > 0 ? highest : NAN;
}
