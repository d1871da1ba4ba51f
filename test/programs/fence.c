/* A bare PMIx client. The odd ranks run two fences among themselves, and then read each other's values.
 * Rank 0 reads rank 1's value on demand, with no fence at all. */
#include <pmix.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define CHECK(call) do { if ((call) != PMIX_SUCCESS) { fprintf(stderr, "%s failed\n", #call); return 1; } } while (0)

static atomic_int finished;

static void on_fence(pmix_status_t status, void *unused) { finished += status == PMIX_SUCCESS ? 1 : 100; }

int main(void)
{
    pmix_proc_t me, peer, odd[64];
    pmix_value_t *got, mine = {.type = PMIX_UINT32};
    pmix_info_t collect;
    bool yes = true;
    unsigned members = 0, sum = 0;

    CHECK(PMIx_Init(&me, NULL, 0));
    PMIX_LOAD_PROCID(&peer, me.nspace, PMIX_RANK_WILDCARD);
    CHECK(PMIx_Get(&peer, PMIX_JOB_SIZE, NULL, 0, &got));
    for (unsigned rank = 1; rank < got->data.uint32; rank += 2) {
        PMIX_LOAD_PROCID(&odd[members], me.nspace, rank);
        members++;
    }
    mine.data.uint32 = 100 + me.rank;
    CHECK(PMIx_Put(PMIX_GLOBAL, "value", &mine));
    CHECK(PMIx_Commit());
    if (me.rank % 2) {
        PMIX_INFO_LOAD(&collect, PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
        for (int round = 1; round <= 2; round++) {
            CHECK(PMIx_Fence_nb(odd, members, &collect, 1, on_fence, NULL));
            while (finished < round)
                usleep(1000);
        }
    }
    for (unsigned i = 0; i < (me.rank % 2 ? members : me.rank == 0); i++) {
        CHECK(PMIx_Get(&odd[i], "value", NULL, 0, &got));
        sum += got->data.uint32;
    }
    printf("rank %u fences %d sum %u\n", me.rank, finished, sum);
    CHECK(PMIx_Fence(NULL, 0, NULL, 0));
    CHECK(PMIx_Finalize(NULL, 0));
    return 0;
}
