/* Prints the service and VNI that libfabric's cxi provider picks on each NIC, and whether a domain opens with them. */
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(void)
{
    struct fi_info *hints = fi_allocinfo(), *found;
    char host[64], line[1024], last[64] = "";
    hints->fabric_attr->prov_name = strdup("cxi");
    hints->domain_attr->mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    gethostname(host, sizeof host);
    int length = sprintf(line, "%s", host);
    for (int error = fi_getinfo(FI_VERSION(1, 18), NULL, NULL, 0, hints, &found); !error && found; found = found->next) {
        struct { unsigned version, address, service, vni; } *chosen = found->nic->prov_attr;
        struct fid_fabric *fabric;
        struct fid_domain *domain;
        if (!strcmp(last, found->domain_attr->name))
            continue;
        strcpy(last, found->domain_attr->name);
        int status = fi_fabric(found->fabric_attr, &fabric, NULL) ?: fi_domain(fabric, found, &domain, NULL);
        length += status ? sprintf(line + length, " %s:%s", last, fi_strerror(-status))
                         : sprintf(line + length, " %s:service=%u,vni=%u", last, chosen->service, chosen->vni);
    }
    puts(line);
    fflush(stdout);
    _exit(0);
}
