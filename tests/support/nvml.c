/* Stands in for NVIDIA's libnvidia-ml.so.1. STAND_IN_GPUS is the number of devices; without it there is no driver.
 * STAND_IN_UUID, if it is set, is their UUID. */
#include <stdio.h>
#include <stdlib.h>

enum { SUCCESS = 0, DRIVER_NOT_LOADED = 9 };

int nvmlInitWithFlags(unsigned flags) { return getenv("STAND_IN_GPUS") ? SUCCESS : DRIVER_NOT_LOADED; }
int nvmlShutdown(void) { return SUCCESS; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = atoi(getenv("STAND_IN_GPUS"));
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    *device = (void *)1;
    return SUCCESS;
}

int nvmlDeviceGetUUID(void *device, char *uuid, unsigned length) {
    const char *given = getenv("STAND_IN_UUID");
    if (given)
        snprintf(uuid, length, "%s", given);
    else
        snprintf(uuid, length, "GPU-stand-in");
    return SUCCESS;
}
