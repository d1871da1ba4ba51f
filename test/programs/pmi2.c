/* Exchanges values through Slurm's own PMI-2 client library. */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { if ((call) != PMI2_SUCCESS) { fprintf(stderr, "%s failed\n", #call); return 1; } } while (0)

int main(void)
{
    char job[PMI2_MAX_VALLEN], key[32], value[PMI2_MAX_VALLEN], map[PMI2_MAX_VALLEN];
    int spawned, size, rank, app, length, found, sum = 0;

    CHECK(PMI2_Init(&spawned, &size, &rank, &app));
    CHECK(PMI2_Job_GetId(job, sizeof job));
    sprintf(key, "key%d", rank);
    sprintf(value, "%d", rank);
    CHECK(PMI2_KVS_Put(key, value));
    CHECK(PMI2_KVS_Fence());
    for (int peer = 0; peer < size; peer++) {
        sprintf(key, "key%d", peer);
        CHECK(PMI2_KVS_Get(job, peer, key, value, sizeof value, &length));
        sum += atoi(value);
    }
    if (atoi(getenv("TUTTI_LOCAL_RANK")) == atoi(getenv("TUTTI_LOCAL_SIZE")) - 1)
        CHECK(PMI2_Info_PutNodeAttr("shared", "a;b"));
    CHECK(PMI2_Info_GetNodeAttr("shared", value, sizeof value, &found, 1));
    CHECK(PMI2_Info_GetJobAttr("PMI_process_mapping", map, sizeof map, &found));
    printf("rank %d of %d sum %d node %s map %s\n", rank, size, sum, value, map);
    CHECK(PMI2_Finalize());
    return 0;
}
