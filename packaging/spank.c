// A Slurm plug-in that puts tutti before the tasks of srun. Its line in plugstack.conf is
//
//     optional /path/to/tutti.so /path/to/tutti on|off [flags of tutti's]
//
// In srun it asks tutti whether the step is one for it. tutti answers with a ticket, which travels in a variable, and
// each task that has one gets tutti as its first word. In slurmstepd it opens no file.
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <netdb.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

SPANK_PLUGIN(tutti, 1)

// srun goes by its own copy of slurm.conf. Slurm loads only a plug-in that was built for its major release.
extern slurm_conf_t slurm_conf;

#define TICKET "SLURM_TUTTI_TICKET"
enum { UNSAID, ASKED, REFUSED };
static int choice = UNSAID;

static int choose(int value, const char *argument, int remote) {
	choice = value;
	return 0;
}

int slurm_spank_init(spank_t spank, int ac, char **av) {
	static struct spank_option options[] = {
		{"tutti", NULL, "Run the tasks under tutti, which tells MPI ranks their locality.", 0, ASKED, choose},
		{"no-tutti", NULL, "Run the tasks without tutti.", 0, REFUSED, choose},
	};
	if (ac < 2 || av[0][0] != '/' || (strcmp(av[1], "on") && strcmp(av[1], "off"))) {
		slurm_error("tutti: its line in plugstack.conf needs tutti's full path, and then on or off");
		return -1;
	}
	spank_option_register(spank, &options[0]);
	spank_option_register(spank, &options[1]);
	return 0;
}

// Spares the start of tutti for a program that cannot link an MPI: a script, or one with no library but libc.
static int is_bare(const char *name) {
	char path[4096];
	Elf64_Ehdr file = {0};
	Elf64_Phdr part;
	Elf64_Dyn entry;
	int fd = strchr(name, '/') ? open(name, O_RDONLY | O_NONBLOCK) : -1, libraries = 0;

	for (const char *dir = strchr(name, '/') ? NULL : getenv("PATH"); fd < 0 && dir && *dir; dir += *dir == ':') {
		snprintf(path, sizeof path, "%.*s/%s", (int)strcspn(dir, ":"), dir, name);
		fd = open(path, O_RDONLY | O_NONBLOCK);
		dir += strcspn(dir, ":");
	}
	if (fd < 0)
		return 0;

	int is_elf = pread(fd, &file, sizeof file, 0) == sizeof file && !memcmp(file.e_ident, ELFMAG, SELFMAG);
	for (int i = 0; is_elf && i < file.e_phnum && pread(fd, &part, sizeof part, file.e_phoff + i * sizeof part) > 0; i++)
		for (off_t at = 0; part.p_type == PT_DYNAMIC && at < part.p_filesz; at += sizeof entry) {
			if (pread(fd, &entry, sizeof entry, part.p_offset + at) <= 0 || entry.d_tag == DT_NULL)
				break;
			libraries += entry.d_tag == DT_NEEDED;
		}
	close(fd);
	return libraries < 2;
}

// Gives the 3 + ac words that come before a program, in an array with room for some more and a null.
static char **prefix(int ac, char **av, char *role, char *detail, int more) {
	char **words = calloc(3 + ac + more + 1, sizeof *words);
	if (words) {
		memcpy(words, (char *[]){av[0], "--internal-spank", role, detail}, 4 * sizeof *words);
		memcpy(words + 4, av + 2, (ac - 2) * sizeof *words);
		words[2 + ac] = "--";
	}
	return words;
}

// Runs in srun, as the user. tutti may stay to hear from the nodes, until srun's exit closes the socket.
int slurm_spank_local_user_init(spank_t spank, int ac, char **av) {
	char **program, **words, facts[80], ticket[512] = "";
	int count, ends[2];
	uint32_t node_count;
	posix_spawn_file_actions_t files;

	unsetenv(TICKET);
	if (ac < 2 || choice == REFUSED || (choice == UNSAID && strcmp(av[1], "on")))
		return 0;
	if (spank_get_item(spank, S_JOB_ARGV, &count, &program) || spank_get_item(spank, S_JOB_NNODES, &node_count))
		return 0;
	if (count < 1 || (choice == UNSAID && is_bare(program[0])))
		return 0;
	snprintf(facts, sizeof facts, "%u KillOnBadExit=%u KillWait=%u WaitTime=%u", node_count,
	         slurm_conf.kill_on_bad_exit, slurm_conf.kill_wait, slurm_conf.wait_time);
	words = prefix(ac, av, choice == ASKED ? "asked" : "unasked", facts, count);
	if (!words || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return 0;

	memcpy(words + 3 + ac, program, count * sizeof *words);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, ends[1], 0);
	if (posix_spawn(NULL, av[0], &files, NULL, words, environ) && choice == ASKED)
		slurm_info("tutti: running without tutti, since %s is missing here", av[0]);
	posix_spawn_file_actions_destroy(&files);
	free(words);
	close(ends[1]);

	if (TEMP_FAILURE_RETRY(read(ends[0], ticket, sizeof ticket - 1)) > 0)
		setenv(TICKET, ticket, 1);
	return 0;
}

// Tells the tutti beside srun that this node has none, so that the other nodes need not wait for it.
static void excuse(spank_t spank, const char *ticket) {
	char port[8], token[64], address[64], node[128];
	struct addrinfo *to, numeric = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};

	if (sscanf(ticket, "%7s %63s", port, token) < 2 || spank_getenv(spank, "SLURMD_NODENAME", node, sizeof node) ||
	    spank_getenv(spank, "SLURM_LAUNCH_NODE_IPADDR", address, sizeof address) ||
	    getaddrinfo(address, port, &numeric, &to))
		return;
	int fd = socket(to->ai_family, SOCK_DGRAM, 0);
	if (!connect(fd, to->ai_addr, to->ai_addrlen))
		dprintf(fd, "%s %s", token, node);
	close(fd);
	freeaddrinfo(to);
}

// Runs in each task's process, when that has given up root's rights for good.
int slurm_spank_task_init(spank_t spank, int ac, char **av) {
	char ticket[512], **words;

	if (ac < 2 || spank_getenv(spank, TICKET, ticket, sizeof ticket))
		return 0;
	words = access(av[0], X_OK) ? NULL : prefix(ac, av, "task", "-", 0);
	if (!words || spank_prepend_task_argv(spank, 3 + ac, (const char **)words)) {
		excuse(spank, ticket);
		spank_unsetenv(spank, TICKET);
	}
	free(words);
	return 0;
}
