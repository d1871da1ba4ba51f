/* A bare PMIx client. With "spawn", its last rank starts two programs, of one and two ranks, and each rank prints what
 * it is told of its place. With "abort", it gives up with a message. */
#include <pmix.h>
#include <stdio.h>
#include <string.h>

static pmix_proc_t me, all;

static pmix_value_t *get(const pmix_proc_t *of, const char *key)
{
    pmix_value_t *value;
    return PMIx_Get(of, key, NULL, 0, &value) == PMIX_SUCCESS ? value : NULL;
}

/* A key of the wrong type counts as missing. */
static int number(const pmix_proc_t *of, const char *key, pmix_data_type_t type)
{
    pmix_value_t *value = get(of, key);
    return value && value->type == type ? (int)value->data.uint32 : -1;
}

static void describe(const char *parents_job)
{
    pmix_value_t *parent = get(&me, PMIX_PARENT_ID), *spawned = get(&me, PMIX_SPAWNED);
    pmix_value_t *local = get(&all, PMIX_LOCAL_PROCS);
    int own = 0;
    for (size_t i = 0; local && i < local->data.darray->size; i++)
        own += PMIX_CHECK_PROCID(&me, &((pmix_proc_t *)local->data.darray->array)[i]);

    char origin[32] = "none";
    if (parent)
        sprintf(origin, "%d", strcmp(parent->data.proc->nspace, parents_job) ? -1 : (int)parent->data.proc->rank);
    printf("parent %s spawned %d rank %u global %d offset %d app %d node %d listed %d own %d\n", origin,
           spawned && spawned->data.flag, me.rank, number(&me, PMIX_GLOBAL_RANK, PMIX_PROC_RANK),
           number(&all, PMIX_NPROC_OFFSET, PMIX_PROC_RANK), number(&me, PMIX_APP_RANK, PMIX_PROC_RANK),
           number(&all, PMIX_NODE_SIZE, PMIX_UINT32), local ? (int)local->data.darray->size : -1, own);
}

int main(int argc, char **argv)
{
    if (PMIx_Init(&me, NULL, 0) != PMIX_SUCCESS)
        return 1;
    PMIX_LOAD_PROCID(&all, me.nspace, PMIX_RANK_WILDCARD);
    if (!strcmp(argv[1], "abort"))
        return PMIx_Abort(7, argv[2], NULL, 0);
    describe(argv[argc - 1]);

    if (!strcmp(argv[1], "spawn") && (int)me.rank == number(&all, PMIX_JOB_SIZE, PMIX_UINT32) - 1) {
        char *child[] = {argv[0], "child", me.nspace, NULL};
        pmix_app_t apps[] = {{.cmd = argv[0], .argv = child, .maxprocs = 1},
                             {.cmd = argv[0], .argv = child, .maxprocs = 2}};
        pmix_nspace_t name;
        if (PMIx_Spawn(NULL, 0, apps, 2, name) != PMIX_SUCCESS)
            return 2;
    }
    return PMIx_Fence(&all, 1, NULL, 0) != PMIX_SUCCESS || PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
