#include "fleet/provider.h"

Provider *provider_new(const ProviderSetup *setup, GError **error)
{
    return setup->cluster->cloud == CLOUD_AWS ? ec2_provider_new(setup, error)
                                              : gce_provider_new(setup, error);
}

char *order_draw_token(void)
{
    return g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
}

CloudMachine cloud_machine_copy(const CloudMachine *machine)
{
    CloudMachine copy = *machine;
    char **texts[] = {&copy.id,    &copy.zone,       &copy.type,
                      &copy.token, &copy.private_ip, &copy.public_ip};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_strdup(*texts[i]);
    return copy;
}

void cloud_machine_clear(CloudMachine *machine)
{
    g_free(machine->id);
    g_free(machine->zone);
    g_free(machine->type);
    g_free(machine->token);
    g_free(machine->private_ip);
    g_free(machine->public_ip);
}
