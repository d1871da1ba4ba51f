/* Takes the place of Flux's libpmi for a job on one node. It has what Open MPI 4's Flux component calls. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, FAILURE = -1, MAX_NAME = 64, MAX_VALUE = 1024 };

static FILE *replies;
static char reply[2 * MAX_VALUE];

static int number(const char *name) { return getenv(name) ? atoi(getenv(name)) : -1; }

static int give(int *to, int value)
{
    *to = value;
    return SUCCESS;
}

static int call(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vdprintf(fileno(replies), format, args);
    va_end(args);

    if (!fgets(reply, sizeof reply, replies))
        return FAILURE;
    reply[strcspn(reply, "\n")] = 0;
    return strstr(reply, " rc=0") ? SUCCESS : FAILURE;
}

/* Copies the last field of the reply. */
static int take(const char *prefix, char *to, int size)
{
    const char *field = strstr(reply, prefix);
    if (!field)
        return FAILURE;
    snprintf(to, size, "%s", field + strlen(prefix));
    return SUCCESS;
}

int PMI_Init(int *spawned)
{
    replies = fdopen(number("PMI_FD"), "r");
    if (!replies || number("FLUX_JOB_NNODES") != 1)
        return FAILURE;
    *spawned = 0;
    return call("cmd=init pmi_version=1 pmi_subversion=1\n");
}

int PMI_Initialized(int *initialized) { return give(initialized, replies != NULL); }
int PMI_Finalize(void) { return call("cmd=finalize\n"); }
int PMI_Abort(int code, const char *message) { exit(code); }
int PMI_Barrier(void) { return call("cmd=barrier_in\n"); }

int PMI_Get_rank(int *rank) { return give(rank, number("PMI_RANK")); }
int PMI_Get_size(int *size) { return give(size, number("PMI_SIZE")); }
int PMI_Get_universe_size(int *size) { return PMI_Get_size(size); }
int PMI_Get_clique_size(int *size) { return PMI_Get_size(size); }
int PMI_Get_appnum(int *appnum) { return give(appnum, 0); }

int PMI_Get_clique_ranks(int *ranks, int count)
{
    for (int i = 0; i < count; i++)
        ranks[i] = i;
    return SUCCESS;
}

int PMI_KVS_Get_name_length_max(int *length) { return give(length, MAX_NAME); }
int PMI_KVS_Get_key_length_max(int *length) { return give(length, MAX_NAME); }
int PMI_KVS_Get_value_length_max(int *length) { return give(length, MAX_VALUE); }
int PMI_KVS_Commit(const char *space) { return SUCCESS; }

int PMI_KVS_Get_my_name(char *space, int size)
{
    return call("cmd=get_my_kvsname\n") == SUCCESS ? take(" kvsname=", space, size) : FAILURE;
}

int PMI_KVS_Put(const char *space, const char *key, const char *value)
{
    return call("cmd=put kvsname=%s key=%s value=%s\n", space, key, value);
}

int PMI_KVS_Get(const char *space, const char *key, char *value, int size)
{
    return call("cmd=get kvsname=%s key=%s\n", space, key) == SUCCESS ? take(" value=", value, size) : FAILURE;
}
