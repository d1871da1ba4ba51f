/* A stand-in for libibverbs, to be preloaded: one RDMA card that pins memory, as real ones do, within the limit that the
 * kernel enforces. It carries no traffic. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#undef ibv_query_port

static struct ibv_device card = {.node_type = IBV_NODE_CA, .name = "card0", .dev_name = "uverbs0", .ibdev_path = "/sys/class/infiniband/card0"};

struct ibv_device **ibv_get_device_list(int *count)
{
    static struct ibv_device *list[] = {&card, NULL};
    if (count)
        *count = 1;
    return list;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct ibv_context *context = calloc(1, sizeof *context);
    *context = (struct ibv_context){.device = device, .cmd_fd = -1, .async_fd = eventfd(0, 0)};
    return context;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *a)
{
    *a = (struct ibv_device_attr){.phys_port_cnt = 1, .max_mr_size = -1, .max_qp = 1024, .max_qp_wr = 16384, .max_sge = 16, .max_cq = 1024, .max_cqe = 1 << 20};
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *a)
{
    struct ibv_port_attr up = {.state = IBV_PORT_ACTIVE, .active_mtu = IBV_MTU_4096, .gid_tbl_len = 1, .pkey_tbl_len = 1, .lid = 1,
                               .active_width = 2, .active_speed = 32, .link_layer = IBV_LINK_LAYER_INFINIBAND};
    memcpy(a, &up, offsetof(struct ibv_port_attr, flags));
    return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
    *gid = (union ibv_gid){.raw = {0xfe, 0x80, [15] = 1}};
    return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *key) { return *key = 0xffff, 0; }

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *domain = calloc(1, sizeof *domain);
    domain->context = context;
    return domain;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    struct ibv_comp_channel *channel = calloc(1, sizeof *channel);
    channel->fd = eventfd(0, 0);
    return channel;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *cookie, struct ibv_comp_channel *channel, int vector)
{
    enum { ENTRY = 64 };
    struct ibv_cq *queue = calloc(1, sizeof *queue);
    *queue = (struct ibv_cq){.context = context, .cqe = entries};
    return mlock(calloc(entries, ENTRY), entries * ENTRY) ? NULL : queue;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *domain, struct ibv_qp_init_attr *a) { return errno = EOPNOTSUPP, NULL; }
__be64 ibv_get_device_guid(struct ibv_device *device) { return 1; }
int ibv_fork_init(void) { return 0; }
int ibv_get_device_index(struct ibv_device *device) { return 0; }
int ibv_destroy_cq(struct ibv_cq *queue) { return 0; }
int ibv_destroy_comp_channel(struct ibv_comp_channel *channel) { return 0; }
int ibv_dealloc_pd(struct ibv_pd *domain) { return 0; }
int ibv_close_device(struct ibv_context *context) { return 0; }
void ibv_free_device_list(struct ibv_device **list) {}
